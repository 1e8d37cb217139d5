//! Draws the sample pictures: `cargo run -p quipdb-samples -- docs/samples`.

mod scenes;
mod sheet;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("name the folder to write to")?);
    fs::create_dir_all(&folder)?;
    let save = |name: &str, picture: &RgbImage, quality: u8| -> Result<(), Box<dyn Error>> {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, quality).encode_image(picture)?;
        Ok(fs::write(folder.join(name).with_extension("jpg"), jpeg)?)
    };
    for (name, draw) in scenes::ALL {
        let picture = draw().finish();
        save(name, &picture, 85)?;
        match name {
            "sunset" => {
                save("sunset-small", &imageops::resize(&picture, 200, 150, FilterType::Triangle), 60)?
            }
            "lighthouse" => save("lighthouse-mirrored", &imageops::flip_horizontal(&picture), 75)?,
            _ => {}
        }
    }
    Ok(())
}
