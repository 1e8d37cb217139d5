//! Puts HEIF files together by hand.
#![cfg(any(feature = "avif", feature = "heic"))]

use crate::support::boxed;

/// A HEIF file whose items are squares of one size, numbered from 1. The first is the primary one.
pub struct Heif<'a> {
    pub brand: &'a [u8; 4],
    pub size: u32,
    /// One more property of every item, as a box.
    pub properties: &'a [u8],
    /// Each item's inputs.
    pub inputs: &'a [&'a [u16]],
}

impl Default for Heif<'_> {
    fn default() -> Self {
        Heif {
            brand: if cfg!(feature = "heic") { b"heic" } else { b"avif" },
            size: 1,
            properties: &[],
            inputs: &[],
        }
    }
}

impl Heif<'_> {
    /// Takes each item's type and data.
    pub fn file(&self, items: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
        let words = |words: &[u16]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
        let (count, last_property) = (items.len() as u16, if self.properties.is_empty() { 0 } else { 2 });
        let [mut infos, mut places, mut links, mut inputs, mut data] = [const { Vec::new() }; 5];
        for (id, (kind, bytes)) in (1..).zip(items) {
            infos.extend(boxed(b"infe", &[&words(&[0x200, 0, id, 0]), *kind, &[0]]));
            places.extend(words(&[id, 1, 0, 1, 0, data.len() as u16, 0, bytes.len() as u16]));
            links.extend([&id.to_be_bytes()[..], &[2, 1, last_property]].concat());
            data.extend(*bytes);
        }
        for (id, &from) in (1..).zip(self.inputs) {
            inputs.extend(boxed(b"dimg", &[&words(&[id, from.len() as u16]), &words(from)]));
        }
        let size = boxed(b"ispe", &[&[0; 4], &self.size.to_be_bytes().repeat(2)]);
        let meta = [
            boxed(b"hdlr", &[&[0; 8], b"pict", &[0; 13]]),
            boxed(b"pitm", &[&words(&[0, 0, 1])]),
            boxed(b"iinf", &[&words(&[0, 0, count]), &infos]),
            boxed(b"iloc", &[&words(&[0x100, 0, 0x4400, count]), &places]),
            boxed(b"iref", &[&[0; 4], &inputs]),
            boxed(
                b"iprp",
                &[
                    &boxed(b"ipco", &[&size, self.properties]),
                    &boxed(b"ipma", &[&words(&[0, 0, 0, count]), &links]),
                ],
            ),
            boxed(b"idat", &[&data]),
        ];
        [boxed(b"ftyp", &[self.brand, &[0; 4], self.brand]), boxed(b"meta", &[&[0; 4], &meta.concat()])]
            .concat()
    }
}
