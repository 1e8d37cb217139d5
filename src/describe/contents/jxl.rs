//! What a JPEG XL file holds in its boxes, and what its codestream's headers promise.

use brotli_decompressor::Decompressor;
use jxl_oxide::image::BitDepth;
use jxl_oxide::{JxlImage, JxlThreadPool};

use super::inventory::Inventory;
use super::{Coding, Topic, exif, gamut, xmp};
use crate::describe::container::boxes::{self, Boxes};

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    inventory.contents.coding = Coding::Lossy;
    let file = inventory.file;
    let is_boxed = !file.starts_with(b"\xff\x0a");
    if is_boxed {
        let mut boxes = Boxes { rest: file };
        for (kind, content) in boxes.by_ref() {
            let packed = content.split_first_chunk().filter(|_| kind == b"brob");
            let unpack = |(kind, packed)| Some((kind, inventory.unpack(Decompressor::new(packed, 4096))?));
            match packed.and_then(unpack) {
                Some((kind, content)) => read_box(inventory, kind, &content),
                None => read_box(inventory, kind, content),
            }
        }
        inventory.trailer(boxes.rest);
    }

    // This splits the frames apart, and decodes none.
    let image = JxlImage::builder().pool(JxlThreadPool::none()).read(file).ok()?;
    let metadata = &image.image_header().metadata;
    if image.num_loaded_keyframes() > 1 {
        inventory.whole_file(Topic::Pictures);
    } else if metadata.ec_info.iter().filter(|channel| !channel.is_black()).count()
        > metadata.alpha().iter().count()
        || (0..image.num_loaded_frames()).filter(|&index| is_layer(&image, index)).count() > 1
    {
        inventory.whole_file(Topic::Layers);
    }
    let is_exact = !metadata.xyb_encoded && !image.frame_header(0)?.do_ycbcr;
    if is_exact {
        inventory.contents.coding = Coding::Lossless;
    }
    let has_exact_samples = is_exact
        && !image.pixel_format().has_black()
        && matches!(metadata.bit_depth, BitDepth::IntegerSample { bits_per_sample: 16 });
    inventory.contents.is_deep |= metadata.bit_depth.bits_per_sample() > 8 && !has_exact_samples;
    inventory.contents.may_hide_precision = metadata.alpha().is_some() || has_exact_samples;
    gamut::read_icc(inventory, &image.original_icc().map_or_else(|| image.rendered_icc(), <[u8]>::to_vec));
    if image.pixel_format().has_black() {
        gamut::read_cmyk(inventory);
    }
    if !is_boxed {
        let last = image.num_loaded_frames().checked_sub(1)?;
        let groups = image.frame(last)?.toc().iter_bitstream_order();
        let length = groups.map(|group| group.offset + group.size as usize).max()?;
        inventory.trailer(file.get(image.frame_offset(last)? + length..)?);
    }
    Some(())
}

fn is_layer(image: &JxlImage, index: usize) -> bool {
    image.frame(index).is_some_and(|frame| frame.header().frame_type.is_normal_frame())
}

fn read_box(inventory: &mut Inventory<'_>, kind: &[u8; 4], content: &[u8]) {
    match kind {
        b"JXL " | b"ftyp" | b"jxll" | b"jxli" | b"jxlc" | b"jxlp" => {}
        b"Exif" => exif::read(inventory, boxes::exif(content)),
        b"xml " => xmp::read(inventory, content),
        b"jumb" => inventory.opaque(Topic::Credentials, kind, content),
        b"jhgm" => inventory.opaque(Topic::GainMap, kind, content),
        b"brob" => inventory.opaque(Topic::Unreadable, kind, content),
        // Among them `jbrd`, which keeps a recompressed JPEG's other segments and its trailer.
        _ => inventory.opaque(Topic::Other, kind, content),
    }
}
