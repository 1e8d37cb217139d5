//! The open bitstream units (OBUs) of an AV1 picture, and the colours that its sequence header names.

use std::iter;

use heifer::heifer_hevc_dec::bitreader::BitReader;

const SEQUENCE_HEADER: u8 = 1;

/// Each unit's type and payload.
pub fn units(mut data: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    iter::from_fn(move || {
        let header = *data.split_off_first()?;
        data = data.get(usize::from(header & 4 != 0)..)?;
        let mut length = data.len();
        if header & 2 != 0 {
            // Seven bits to a byte, the lowest first.
            let last = data.iter().take(8).position(|&byte| byte < 0x80)?;
            let stated =
                data.split_off(..=last)?.iter().rfold(0, |sum, &byte| sum << 7 | u64::from(byte & 0x7f));
            length = stated.try_into().ok()?;
        }
        Some((header >> 3 & 15, data.split_off(..length)?))
    })
}

/// The primaries and the transfer curve, if they are stated. The names below are those of the standard.
pub fn code_points(data: &[u8]) -> Option<(u8, u8)> {
    let (_, header) = units(data).find(|&(kind, _)| kind == SEQUENCE_HEADER)?;
    let mut reader = BitReader::new(header);
    let mut bits = |count: u32| reader.bits(count).ok();
    let (profile, _still_picture, is_reduced) = (bits(3)?, bits(1)?, bits(1)? == 1);
    if is_reduced {
        bits(5)?;
    } else {
        skip_operating_points(&mut bits)?;
    }
    let (width_bits, height_bits) = (bits(4)? + 1, bits(4)? + 1);
    bits(width_bits + height_bits)?;
    // frame_id_numbers_present_flag, and three switches for intra tools.
    if !is_reduced && bits(1)? == 1 {
        bits(7)?;
    }
    bits(3)?;
    if !is_reduced {
        skip_inter_tools(&mut bits)?;
    }
    // enable_superres, enable_cdef and enable_restoration; high_bitdepth and twelve_bit; mono_chrome.
    bits(3)?;
    if bits(1)? == 1 && profile == 2 {
        bits(1)?;
    }
    if profile != 1 {
        bits(1)?;
    }
    if bits(1)? == 1 { Some((bits(8)? as u8, bits(8)? as u8)) } else { None }
}

fn skip_operating_points(bits: &mut impl FnMut(u32) -> Option<u32>) -> Option<()> {
    let mut delay_bits = None;
    // timing_info_present_flag.
    if bits(1)? == 1 {
        bits(32).and(bits(32))?;
        if bits(1)? == 1 {
            let zeros = (0..32).find(|_| bits(1) != Some(0))?;
            bits(zeros)?;
        }
        // decoder_model_info_present_flag.
        if bits(1)? == 1 {
            delay_bits = Some(bits(5)? + 1);
            bits(32).and(bits(10))?;
        }
    }
    let has_display_delay = bits(1)? == 1;
    for _ in 0..=bits(5)? {
        bits(12)?;
        // A level above 7 has a tier.
        if bits(5)? > 7 {
            bits(1)?;
        }
        if let Some(count) = delay_bits
            && bits(1)? == 1
        {
            bits(count).and(bits(count)).and(bits(1))?;
        }
        if has_display_delay && bits(1)? == 1 {
            bits(4)?;
        }
    }
    Some(())
}

fn skip_inter_tools(bits: &mut impl FnMut(u32) -> Option<u32>) -> Option<()> {
    bits(4)?;
    let has_order_hints = bits(1)? == 1;
    if has_order_hints {
        bits(2)?;
    }
    // Screen content tools, and then integer motion vectors, are each left to the frame or set here.
    if (bits(1)? == 1 || bits(1)? == 1) && bits(1)? == 0 {
        bits(1)?;
    }
    if has_order_hints {
        bits(3)?;
    }
    Some(())
}
