//! The numbers of the TIFF and EXIF tags that are asked for by name.

pub const SUBFILE_TYPE: u16 = 254;
pub const WIDTH: u16 = 256;
pub const BITS_PER_SAMPLE: u16 = 258;
pub const COMPRESSION: u16 = 259;
pub const PHOTOMETRIC: u16 = 262;
pub const STRIP_OFFSETS: u16 = 273;
pub const SAMPLES_PER_PIXEL: u16 = 277;
pub const STRIP_BYTE_COUNTS: u16 = 279;
pub const TILE_OFFSETS: u16 = 324;
pub const TILE_BYTE_COUNTS: u16 = 325;
pub const SUB_IFDS: u16 = 330;
pub const EXTRA_SAMPLES: u16 = 338;
pub const JPEG_OFFSET: u16 = 513;
pub const JPEG_LENGTH: u16 = 514;
pub const EXIF_IFD: u16 = 0x8769;
pub const ICC_PROFILE: u16 = 0x8773;
pub const GPS_IFD: u16 = 0x8825;
pub const INTEROPERABILITY_IFD: u16 = 0xa005;
pub const DNG_VERSION: u16 = 0xc612;
