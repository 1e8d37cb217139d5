//! HEIC and AVIF: one container, parsed by `heifer`, around HEVC or AV1 pictures.
//!
//! The container alone says how the picture is cropped, turned and mirrored. An EXIF orientation
//! in these files only repeats it, and is ignored.

use heifer::Image;
use heifer::color::{ColorParams, frame_to_rgba_sized};
use heifer::heifer_hevc_dec::recon::Frame;
use heifer::heifer_isobmff::boxes::{ColorInfo, Property};
use heifer::heifer_isobmff::{self as isobmff, HeifFile, ItemId};

use super::{Request, damaged, samples, truncated, unsupported};
use crate::describe::code_points::is_high_dynamic_range;
use crate::describe::container::boxes::Boxes;
use crate::describe::container::heif::{MAX_DEPTH, coded_colours, colours, is_alpha, parse};
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::{Error, Result};

/// Planes of 16 bits, RGBA, and a turned copy of that.
const BYTES_PER_PIXEL: f64 = 14.0;
/// Starting a codec costs about as much as this many pixels, however small the item is.
const LEAST_AREA: u64 = 64 * 64;
/// Items may share their data, but not so that the work outgrows the file by more than this.
const SPARE_BYTES: usize = 16 << 20;
const YCGCO: u16 = 8;

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    // If it is the picture that was cut, its item will be short.
    let (file, trailer) = parse(bytes);
    let whole = trailer.is_empty();
    let file = file.map_err(|cause| match cause {
        isobmff::Error::Unimplemented(what) => unsupported(format_args!("HEIF with {what}")),
        _ if !whole => truncated(),
        isobmff::Error::MissingBox(_) if (Boxes { rest: bytes }).any(|(kind, _)| kind == b"moov") => {
            unsupported("HEIF that is only a sequence")
        }
        _ => damaged(cause),
    })?;
    let id = file.primary_id;
    let mut items =
        Items { file: &file, whole, rough: false, pixels_left: 0, bytes_left: 2 * bytes.len() + SPARE_BYTES };
    let size = items.size(id)?;
    request.admit(size, BYTES_PER_PIXEL)?;
    // The filters that hide block edges leave no trace in a picture that is much reduced.
    items.rough = request.reduction(size) >= 4;
    // Enough for the picture, its alpha and tiles that overhang, but not for an item used without end.
    items.pixels_left = 16 * u64::from(size.0) * u64::from(size.1) + (1 << 24);
    let image = items.shown(id, 0)?;
    if image.data.is_empty() {
        return Err(damaged("it is cropped to nothing"));
    }
    let icc =
        colours(&file, id).find_map(|colour| if let ColorInfo::Icc(icc) = colour { Some(icc) } else { None });
    let stated = items.code_points(id).map(|(primaries, transfer, _)| (primaries as u8, transfer as u8));
    // A phone's HEVC header may name another colour space than its EXIF does, so only its HDR curves are believed.
    let is_believed = |&(_, transfer): &(u8, u8)| {
        is_high_dynamic_range(transfer) || file.items.iter().any(|item| item.item_type.0 == *b"av01")
    };
    let coded = || coded_colours(&file, id).filter(is_believed);
    let profile = match icc {
        Some(icc) => Profile::from_icc(icc),
        None => stated
            .or_else(coded)
            .and_then(|(primaries, transfer)| Profile::from_code_points(primaries, transfer)),
    };
    Ok(Raster::new(image.data, (image.width, image.height), 1).in_profile(profile))
}

struct Items<'a> {
    file: &'a HeifFile<'a>,
    /// Whether the file ends where a box does.
    whole: bool,
    /// Whether the codec may skip its loop filters.
    rough: bool,
    pixels_left: u64,
    bytes_left: usize,
}

impl<'a> Items<'a> {
    fn properties(&self, id: ItemId) -> impl Iterator<Item = &'a Property> + use<'a> {
        self.file.item_properties(id).into_iter().flatten()
    }

    fn size(&self, id: ItemId) -> Result<(u32, u32)> {
        self.file.image_size(id).map_err(damaged)?.ok_or_else(|| damaged("a picture in it has no size"))
    }

    /// The primaries, transfer curve and matrix of an item, or else of its first tile.
    fn code_points(&self, id: ItemId) -> Option<(u16, u16, ColorParams)> {
        colours(self.file, id).find_map(|colour| match *colour {
            ColorInfo::Nclx { primaries, transfer, matrix, full_range } => {
                Some((primaries, transfer, ColorParams { matrix, full_range }))
            }
            ColorInfo::Icc(_) => None,
        })
    }

    fn spend(&mut self, (width, height): (u32, u32)) -> Result<()> {
        let area = u64::from(width) * u64::from(height);
        let left = self.pixels_left.checked_sub(area.max(LEAST_AREA)).filter(|_| area > 0);
        self.pixels_left = left.ok_or_else(|| damaged("its parts do not fit its size"))?;
        Ok(())
    }

    /// An item with its alpha, cropped, turned and mirrored.
    fn shown(&mut self, id: ItemId, depth: usize) -> Result<Image<u8>> {
        let mut image = self.stored(id, depth)?;
        let auxiliaries = self.file.referencing_items(id, b"auxl");
        if let Some(alpha) = auxiliaries.into_iter().find(|&item| self.properties(item).any(is_alpha)) {
            let alpha = self.stored(alpha, depth + 1)?;
            if (alpha.width, alpha.height) != (image.width, image.height) {
                return Err(unsupported("HEIF whose alpha has another size than its colours"));
            }
            for (pixel, alpha) in image.data.chunks_exact_mut(4).zip(alpha.data.chunks_exact(4)) {
                pixel[3] = alpha[1];
            }
            if !self.file.referenced_items(id, b"prem").is_empty() {
                samples::straighten(&mut image.data, 4);
            }
        }
        for property in self.properties(id) {
            if matches!(
                property,
                Property::CleanAperture { .. } | Property::Rotation(1..) | Property::Mirror(_)
            ) {
                self.spend((image.width, image.height))?;
            }
            image = match *property {
                Property::CleanAperture { width, height, horiz_offset, vert_offset } => {
                    let (left, width) = aperture(image.width, width, horiz_offset);
                    let (top, height) = aperture(image.height, height, vert_offset);
                    image.crop(left, top, width, height)
                }
                Property::Rotation(quarters @ 1..) => image.rotate_ccw(quarters),
                Property::Mirror(top_to_bottom) => image.mirror(top_to_bottom),
                _ => image,
            };
        }
        Ok(image)
    }

    fn stored(&mut self, id: ItemId, depth: usize) -> Result<Image<u8>> {
        let size = self.size(id)?;
        if depth > MAX_DEPTH {
            return Err(damaged("its parts are made of each other"));
        }
        self.spend(size)?;
        let kind = self.file.item(id).map_err(damaged)?.item_type;
        match (&kind.0, self.file.referenced_items(id, b"dimg")) {
            (b"grid", tiles) => self.grid(id, size, tiles, depth),
            (b"iden", &[source]) => self.shown(source, depth + 1),
            (codec, _) => {
                let frame = self.frame(id, codec, size)?;
                self.colours(id, frame, size)
            }
        }
    }

    fn grid(&mut self, id: ItemId, size: (u32, u32), tiles: &[ItemId], depth: usize) -> Result<Image<u8>> {
        let grid = self.file.grid(id).map_err(damaged)?;
        let (columns, rows) = (usize::from(grid.columns), usize::from(grid.rows));
        let (width, height) = (size.0 as usize, size.1 as usize);
        let mut image = Image::filled_samples(size.0, size.1, 8, [0; 4]);
        for position in 0..columns * rows {
            let tile =
                self.shown(*tiles.get(position).ok_or_else(|| damaged("a tile is missing"))?, depth + 1)?;
            let (across, down) = (tile.width as usize, tile.height as usize);
            if across * columns < width || down * rows < height {
                return Err(damaged("its tiles do not cover it"));
            }
            let (left, top) = ((position % columns * across).min(width), position / columns * down);
            let length = 4 * across.min(width - left);
            for (row, part) in
                image.data.chunks_exact_mut(4 * width).skip(top).zip(tile.data.chunks_exact(4 * across))
            {
                row[4 * left..][..length].copy_from_slice(&part[..length]);
            }
        }
        Ok(image)
    }

    fn frame(&mut self, id: ItemId, codec: &[u8; 4], (width, height): (u32, u32)) -> Result<Frame> {
        let mut counted = |data: std::result::Result<Vec<u8>, isobmff::Error>| {
            let data = data.map_err(|cause| if self.whole { damaged(cause) } else { truncated() })?;
            self.bytes_left =
                self.bytes_left.checked_sub(data.len()).ok_or_else(|| damaged("its parts overlap"))?;
            Ok::<_, Error>(data)
        };
        // Codecs pad to whole blocks.
        let max_pixels = (u64::from(width) + 128) * (u64::from(height) + 128);
        match codec {
            #[cfg(feature = "heic")]
            b"hvc1" => {
                use heifer::heifer_hevc_dec::decoder::{DecodeOptions, decode_picture};
                let options =
                    DecodeOptions { max_pixels, skip_loop_filters: self.rough, ..Default::default() };
                decode_picture(&counted(self.file.hevc_bitstream(id))?, options).map_err(
                    |cause| match cause {
                        heifer::heifer_hevc_dec::Error::Unimplemented(what)
                            if !what.contains("size limit") =>
                        {
                            unsupported(format_args!("HEIC with {what}"))
                        }
                        _ => damaged(cause),
                    },
                )
            }
            #[cfg(feature = "avif")]
            b"av01" => {
                super::av1::decode(counted(self.file.item_data(id).map(Vec::from))?, max_pixels, self.rough)
            }
            _ => Err(unsupported(format_args!("HEIF that holds {}", codec.escape_ascii()))),
        }
    }

    fn colours(&self, id: ItemId, mut frame: Frame, (width, height): (u32, u32)) -> Result<Image<u8>> {
        if frame.widths[0] < width || frame.heights[0] < height {
            return Err(damaged("a picture in it is smaller than it says"));
        }
        // A tile may leave its colours to the grid.
        let grid = self.file.referencing_items(id, b"dimg").into_iter().next();
        let stated = self.code_points(id).or_else(|| self.code_points(grid?));
        let params = stated.map_or_else(|| ColorParams::from_frame(&frame), |(_, _, params)| params);
        if params.matrix == YCGCO {
            return Err(unsupported("HEIF in YCgCo"));
        }
        // `heifer` takes every grey picture to be of full range.
        if frame.widths[1] == 0 && !params.full_range {
            let (step, white) = (1_u32 << (frame.bit_depth[0] - 8), (1_u32 << frame.bit_depth[0]) - 1);
            for grey in &mut frame.planes[0] {
                let above_black = u32::from(*grey).saturating_sub(16 * step);
                *grey = ((above_black * white + 109 * step) / (219 * step)).min(white) as u16;
            }
        }
        Ok(frame_to_rgba_sized(&frame, params, width, height))
    }
}

/// The start and length of a crop along one axis, from fractions for its length and its centre's offset.
fn aperture(whole: u32, length: (u32, u32), offset: (i32, u32)) -> (u32, u32) {
    let length = f64::from(length.0) / f64::from(length.1);
    let start = f64::from(offset.0) / f64::from(offset.1) + (f64::from(whole) - length) / 2.0;
    (start.round() as u32, length.round() as u32)
}
