//! What a GIF file holds in its frames and extensions, and after them.

use itertools::Itertools;

use super::inventory::{Inventory, decoded};
use super::{Coding, Topic, gamut, photoshop, xmp};
use crate::describe::container::gif::{Block, Blocks, sub_blocks};

const GRAPHIC_CONTROL: u8 = 0xf9;
const COMMENT: u8 = 0xfe;
const APPLICATION: u8 = 0xff;
/// The run of falling bytes that lets a reader of sub-blocks find the end of an XMP packet.
const XMP_RAMP_BYTES: usize = 257;

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    inventory.contents.coding = Coding::Palette;
    let mut blocks = Blocks::of(inventory.file)?;
    let ([width, height], mut frames) = (blocks.screen, 0);
    for block in blocks.by_ref() {
        match block {
            Block::Frame(place) => {
                frames += 1;
                inventory.contents.may_hide_precision |= place != [0, 0, width, height];
            }
            Block::Extension(GRAPHIC_CONTROL, data) => {
                inventory.contents.may_hide_precision |= data.get(1).is_some_and(|flags| flags & 1 != 0);
            }
            Block::Extension(label, data) => read_extension(inventory, label, data),
        }
    }
    if frames > 1 {
        inventory.whole_file(Topic::Pictures);
    }
    if !blocks.rest.is_empty() {
        inventory.trailer(blocks.rest.strip_prefix(b";")?);
    }
    (frames > 0).then_some(())
}

fn read_extension(inventory: &mut Inventory<'_>, label: u8, data: &[u8]) {
    let parts = sub_blocks(data).collect_vec();
    match (label, parts.as_slice()) {
        (COMMENT, _) => inventory.note("comment", &decoded(&parts.concat())),
        // How often to loop, and a gamma.
        (APPLICATION, [b"NETSCAPE2.0" | b"ANIMEXTS1.0" | b"ImageMagick", _]) => {}
        (APPLICATION, [b"ICCRGBG1012", icc @ ..]) => gamut::read_icc(inventory, &icc.concat()),
        (APPLICATION, [b"MGK8BIM0000", resources @ ..]) => photoshop::read(inventory, &resources.concat()),
        (APPLICATION, [name @ b"XMP DataXMP", rest @ ..]) => {
            // The packet is not cut up, so its own bytes stand where lengths would.
            let whole = &data[1 + name.len()..][..rest.iter().map(|part| 1 + part.len()).sum()];
            let has_ramp = whole.ends_with(&[2, 1, 0]) && whole.len() >= XMP_RAMP_BYTES;
            xmp::read(inventory, if has_ramp { &whole[..whole.len() - XMP_RAMP_BYTES] } else { whole });
        }
        _ => inventory.opaque(Topic::Other, [label], &parts.concat()),
    }
}
