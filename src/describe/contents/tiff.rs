//! What a TIFF file holds in its directories, and after them.

use super::inventory::Inventory;
use super::{Coding, Topic, exif, gamut, raw};
use crate::describe::container::ifd::{Directory, Tiff, main_picture};
use crate::describe::container::tag;

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    let (directories, complete) = Tiff::new(inventory.file)?.pictures();
    if directories.iter().any(|directory| directory.is_raw()) {
        return raw::read(inventory);
    }
    let main = main_picture(&directories);
    read_samples(inventory, *directories.get(main)?);
    let width = |directory: Directory<'_>| directory.integer(tag::WIDTH);
    let (main_width, mut end) = (width(directories[main]), 0);
    for (index, &directory) in directories.iter().enumerate() {
        if index != main && !(directory.is_reduced() && width(directory) < main_width) {
            inventory.whole_file(Topic::Pictures);
            // That stands for every byte, so the other pages need not be read.
            return exif::read_directory(inventory, directories[main]).map(|_| ());
        }
        end = end.max(exif::read_directory(inventory, directory)? as u64);
        let thumbnail =
            directory.integer(tag::JPEG_OFFSET).map(|offset| (offset, directory.integer(tag::JPEG_LENGTH)));
        for (offset, length) in directory.chunks().chain(thumbnail) {
            inventory.spend(1)?;
            end = end.max(offset.checked_add(length?)?);
        }
    }
    inventory.trailer(inventory.file.get(usize::try_from(end).ok()?..).unwrap_or_default());
    complete.then_some(())
}

fn read_samples(inventory: &mut Inventory<'_>, picture: Directory<'_>) {
    let photometric = picture.integer(tag::PHOTOMETRIC);
    inventory.contents.coding = match (picture.integer(tag::COMPRESSION), photometric) {
        (Some(6 | 7), _) | (_, Some(6)) => Coding::Lossy,
        (_, Some(3)) => Coding::Palette,
        _ => Coding::Lossless,
    };
    let colours = match photometric {
        Some(0 | 1 | 3) | None => 1,
        Some(5) => 4,
        _ => 3,
    };
    if colours == 4 {
        gamut::read_cmyk(inventory);
    }
    let extra = picture.integer(tag::SAMPLES_PER_PIXEL).unwrap_or(1).saturating_sub(colours);
    // An extra sample of no stated meaning is not alpha, and is not decoded.
    if extra > 1 || extra == 1 && picture.integer(tag::EXTRA_SAMPLES) == Some(0) {
        inventory.whole_file(Topic::Layers);
    }
    inventory.contents.may_hide_precision = extra > 0 || picture.integer(tag::BITS_PER_SAMPLE) > Some(8);
}
