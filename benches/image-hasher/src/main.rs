//! Hashes every file in a folder on all cores, with `image_hasher`'s defaults and its SIMD resize.

use image_hasher::HasherConfig;
use rayon::prelude::*;
use walkdir::WalkDir;

fn main() {
    let folder = std::env::args_os().nth(1).expect("give a folder");
    let files: Vec<_> = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()).collect();
    let hasher = HasherConfig::new().to_hasher();
    let hashes: Vec<_> =
        files.par_iter().filter_map(|file| Some(hasher.hash_image(&image::open(file.path()).ok()?))).collect();
    println!("{}", std::hint::black_box(hashes).len());
}
