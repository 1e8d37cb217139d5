//! XMP: properties in RDF, which has several spellings for each.

use bstr::ByteSlice;
use itertools::Itertools;
use roxmltree::{Document, Node};
use xxhash_rust::xxh3::xxh3_128;

use super::Topic;
use super::inventory::{Inventory, decoded};
use super::shot::{Camera, Moment, Setting, spelt};

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const XML: &str = "http://www.w3.org/XML/1998/namespace";
/// Real structures nest five deep or so.
const MAX_DEPTH: u32 = 32;
/// The work grows with the square of each of these. A raw developer puts a few hundred settings in one element.
const MAX_ATTRIBUTES: usize = 2048;
const MAX_NAMESPACES: usize = 512;
/// A namespace is written once, and hashed for each of its properties.
const MAX_NAMESPACE_BYTES: usize = 256;

/// The usual prefixes. A packet may use any others for the same namespaces.
const PREFIXES: [(&str, &str); 14] = [
    ("http://ns.adobe.com/xap/1.0/", "xmp"),
    ("http://ns.adobe.com/xap/1.0/mm/", "xmpMM"),
    ("http://ns.adobe.com/xmp/note/", "xmpNote"),
    ("http://purl.org/dc/elements/1.1/", "dc"),
    ("http://ns.adobe.com/photoshop/1.0/", "photoshop"),
    ("http://ns.adobe.com/tiff/1.0/", "tiff"),
    ("http://ns.adobe.com/exif/1.0/", "exif"),
    ("http://cipa.jp/exif/1.0/", "exifEX"),
    ("http://ns.adobe.com/exif/1.0/aux/", "aux"),
    ("http://ns.adobe.com/camera-raw-settings/1.0/", "crs"),
    ("http://darktable.sf.net/", "darktable"),
    ("http://ns.adobe.com/lightroom/1.0/", "lr"),
    ("http://www.metadataworkinggroup.com/schemas/regions/", "mwg-rs"),
    ("http://www.gimp.org/xmp/", "GIMP"),
];

pub(super) fn read(inventory: &mut Inventory<'_>, packet: &[u8]) {
    // Writers pad a packet, so that it can grow in place.
    let packet = packet.trim_with(|letter| letter == '\0' || letter.is_whitespace());
    if read_properties(inventory, &decoded(packet)).is_none() {
        inventory.opaque(Topic::Unreadable, "xmp", packet);
    }
}

/// No stars is the same as no rating.
pub(super) fn rate(inventory: &mut Inventory<'_>, stars: f64) {
    if stars != 0.0 {
        inventory.add(Topic::Notes, "rating", spelt(stars));
    }
}

fn parsed(packet: &str) -> Option<Document<'_>> {
    let is_modest = packet.matches("xmlns").count() <= MAX_NAMESPACES
        && packet.split('<').all(|element| element.matches('=').count() <= MAX_ATTRIBUTES);
    let document = is_modest.then(|| Document::parse(packet))?.ok()?;
    let longest =
        document.descendants().flat_map(|node| node.namespaces()).map(|space| space.uri().len()).max();
    (longest <= Some(MAX_NAMESPACE_BYTES)).then_some(document)
}

fn read_properties(inventory: &mut Inventory<'_>, packet: &str) -> Option<()> {
    let document = parsed(packet)?;
    let rdf = document.descendants().filter(|node| node.has_tag_name((RDF, "RDF"))).exactly_one().ok()?;
    for description in rdf.children().filter(Node::is_element) {
        for (namespace, name, text) in attributes(description) {
            read_property(inventory, namespace, name, text);
        }
        for property in description.children().filter(Node::is_element) {
            let (namespace, name) = (property.tag_name().namespace()?, property.tag_name().name());
            if name == "History" && only_records_saving(property) {
                continue;
            }
            // Each keyword or language is a fact, so that a keeper may have more of them.
            let unordered = |list: &Node| ["Bag", "Alt"].iter().any(|&kind| list.has_tag_name((RDF, kind)));
            let list = property.children().filter(Node::is_element).exactly_one().ok().filter(unordered);
            let items =
                list.map_or(vec![property], |list| list.children().filter(Node::is_element).collect());
            for item in items {
                read_property(inventory, namespace, name, &value(item, 0)?);
            }
        }
    }
    Some(())
}

/// The attributes that are properties, as namespace, name and value.
fn attributes<'a>(node: Node<'a, '_>) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
    let named =
        node.attributes().map(|field| (field.namespace().unwrap_or(RDF), field.name(), field.value()));
    named.filter(|&(namespace, name, _)| namespace != XML && (namespace != RDF || name == "resource"))
}

/// An element's text or, for a structure or list, a hash that is the same for every spelling of it.
fn value(node: Node<'_, '_>, depth: u32) -> Option<String> {
    if depth > MAX_DEPTH {
        return None;
    }
    let field = |namespace: &str, name: &str, text: &str| {
        format!("{:x}", xxh3_128([namespace, name, text].join("\0").as_bytes()))
    };
    let mut parts: Vec<_> =
        attributes(node).map(|(namespace, name, text)| field(namespace, name, text.trim())).collect();
    for child in node.children().filter(Node::is_element) {
        let (name, inner) = (child.tag_name(), value(child, depth + 1)?);
        // RDF's own elements only wrap.
        parts.push(match name.namespace() {
            Some(RDF) => inner,
            namespace => field(namespace.unwrap_or_default(), name.name(), &inner),
        });
    }
    let text: String = node.children().filter(Node::is_text).filter_map(|text| text.text()).collect();
    parts.extend(Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
    if !node.has_tag_name((RDF, "Seq")) {
        parts.sort_unstable();
    }
    Some(if parts.len() > 1 { field("", "", &parts.join("\0")) } else { parts.pop().unwrap_or_default() })
}

/// Whether a history lists only which program saved the file, and when.
fn only_records_saving(history: Node<'_, '_>) -> bool {
    let mut actions = history
        .descendants()
        .flat_map(|node| {
            let text = node.text().filter(|_| node.tag_name().name() == "action");
            attributes(node).filter(|&(_, name, _)| name == "action").map(|(_, _, text)| text).chain(text)
        })
        .peekable();
    actions.peek().is_some()
        && actions.all(|action| ["created", "saved", "converted", "derived"].contains(&action))
}

fn read_property(inventory: &mut Inventory<'_>, namespace: &str, name: &str, text: &str) {
    let prefix = PREFIXES.iter().find(|(known, _)| *known == namespace).map_or("", |(_, prefix)| prefix);
    match (prefix, name, number(text)) {
        _ if describes_encoding(prefix, name) => {}
        ("dc", "description", _) => inventory.note(name, text),
        ("dc", "creator" | "rights" | "title" | "subject", _) => inventory.text(Topic::Notes, name, text),
        ("xmp", "Rating", Some(stars)) => rate(inventory, stars),
        ("exif", "UserComment", _) => inventory.note("comment", text),
        ("exif", "DateTimeOriginal", _) | ("photoshop", "DateCreated", _) => {
            inventory.moment(Moment::Taken, text)
        }
        ("exif", "DateTimeDigitized", _) | ("xmp", "CreateDate", _) => {
            inventory.moment(Moment::Digitised, text)
        }
        ("tiff", "Make", _) => inventory.camera(Camera::Make, text),
        ("tiff", "Model", _) => inventory.camera(Camera::Model, text),
        ("aux", "SerialNumber", _) | ("exifEX", "BodySerialNumber", _) => {
            inventory.camera(Camera::Serial, text)
        }
        ("aux", "Lens", _) | ("exifEX", "LensModel", _) => inventory.text(Topic::Capture, "lens", text),
        ("exif", "ExposureTime", Some(seconds)) => inventory.setting(Setting::Seconds, seconds),
        ("exif", "FNumber", Some(number)) => inventory.setting(Setting::FNumber, number),
        ("exif", "ExposureBiasValue", Some(stops)) => inventory.setting(Setting::Bias, stops),
        ("exif", "ISOSpeedRatings", Some(iso)) | ("exifEX", "PhotographicSensitivity", Some(iso)) => {
            inventory.setting(Setting::Iso, iso);
        }
        _ => {
            let topic = match prefix {
                _ if name.starts_with("GPS") || name.starts_with("Location") => Topic::Location,
                "photoshop" if ["City", "State", "Country"].contains(&name) => Topic::Location,
                "exif" | "exifEX" | "aux" => Topic::Capture,
                "dc" | "xmp" | "photoshop" | "lr" | "mwg-rs" => Topic::Notes,
                "crs" | "darktable" => Topic::Edits,
                _ => Topic::Other,
            };
            inventory.text(topic, [namespace, name].concat(), text);
        }
    }
}

/// A decimal or a fraction.
fn number(text: &str) -> Option<f64> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?)
}

fn describes_encoding(prefix: &str, name: &str) -> bool {
    let names: &[&str] = match prefix {
        "xmp" => &["CreatorTool", "ModifyDate", "MetadataDate", "Thumbnails"],
        "xmpMM" => &["DocumentID", "InstanceID", "OriginalDocumentID", "DerivedFrom"],
        "xmpNote" => &["HasExtendedXMP"],
        "dc" => &["format"],
        "photoshop" => &["ColorMode", "ICCProfile", "LegacyIPTCDigest", "EmbeddedXMPDigest"],
        "GIMP" => &["API", "Platform", "TimeStamp", "Version"],
        "exif" => &[
            "ExifVersion",
            "FlashpixVersion",
            "ColorSpace",
            "ComponentsConfiguration",
            "CompressedBitsPerPixel",
            "PixelXDimension",
            "PixelYDimension",
            "GPSVersionID",
            "NativeDigest",
        ],
        "tiff" => return !["Make", "Model", "ImageDescription", "Artist", "Copyright"].contains(&name),
        _ => &[],
    };
    names.contains(&name)
}
