//! Ten scenes, unlike one another in colour and layout.

use crate::sheet::Sheet;

type Draw = fn() -> Sheet;

pub const ALL: [(&str, Draw); 10] = [
    ("sunset", sunset),
    ("lighthouse", lighthouse),
    ("mountains", mountains),
    ("forest", forest),
    ("desert", desert),
    ("city", city),
    ("balloons", balloons),
    ("sunflower", sunflower),
    ("fish", fish),
    ("planet", planet),
];

fn sunset() -> Sheet {
    let mut sheet = Sheet::new(0x4a2a6b, 0xff5e4d);
    sheet.wash(0xffb347, |x, y| 1.0 - ((x - 2.7) / 2.0).hypot(y - 1.9) / 1.4);
    sheet.disc(0xfff0b3, (2.7, 1.7), 0.42);
    sheet.block(0x35285e, (0.0, 1.9), (4.0, 3.0));
    sheet.fill(0xffa552, |x, y| {
        y > 1.93 && (y * 42.0).sin() > 0.2 && (x - 2.7).abs() < (3.1 - y) * 0.4 + 0.08 * (y * 17.0).sin()
    });
    sheet.peak(0x1b1433, (1.0, 1.25), 2.1, 2.4);
    sheet.fill(0x1b1433, |x, y| (2.14..2.3).contains(&y) && (x - 1.0).abs() < 2.62 - y);
    sheet
}

fn lighthouse() -> Sheet {
    let mut sheet = Sheet::new(0x5fa8dc, 0xeaf6fb);
    sheet.oval(0xffffff, (3.0, 0.7), (0.6, 0.16));
    sheet.oval(0xffffff, (2.8, 0.56), (0.3, 0.18));
    sheet.block(0x1f6f9f, (0.0, 2.1), (4.0, 3.0));
    let tower = |x: f32, y: f32| (0.8..2.3).contains(&y) && (x - 1.0).abs() < 0.1 + 0.08 * y;
    sheet.fill(0xfdfdf8, tower);
    sheet.fill(0xd1342f, |x, y| tower(x, y) && (y * 11.0).sin() > 0.0);
    sheet.block(0xffd95a, (0.87, 0.57), (1.13, 0.8));
    sheet.peak(0x33373d, (1.0, 0.35), 0.58, 1.0);
    sheet.oval(0x4f6b45, (0.8, 3.0), (1.5, 0.85));
    sheet
}

fn mountains() -> Sheet {
    let mut sheet = Sheet::new(0xf3d9dc, 0xffffff);
    for (colour, tip) in [(0x9fb1cc, (3.3, 0.9)), (0x8497b8, (0.6, 1.0)), (0x5c7099, (2.0, 0.4))] {
        sheet.peak(colour, tip, 3.0, 1.1);
        sheet.fill(0xffffff, |x, y| {
            y - tip.1 > (x - tip.0).abs() * 1.1 && y < tip.1 + 0.45 + 0.06 * (x * 22.0).sin()
        });
    }
    sheet.hills(0xe6eef7, 2.5, 0.12, 0.5);
    sheet
}

fn forest() -> Sheet {
    let mut sheet = Sheet::new(0xdcedc1, 0x7fb77e);
    let mut rng = fastrand::Rng::with_seed(1);
    for (colour, ground, height) in [(0x7fb285, 1.6, 0.7), (0x44875d, 2.2, 1.0), (0x1d4d3a, 2.85, 1.3)] {
        sheet.hills(colour, ground, 0.06, ground);
        for place in 0..7_u8 {
            let (x, top) = (0.6 * (f32::from(place) + rng.f32()), ground - height * (0.7 + 0.4 * rng.f32()));
            sheet.peak(colour, (x, top), top + 0.45 * height, 2.6);
            sheet.peak(colour, (x, top + 0.2 * height), ground + 0.1, 3.2);
        }
    }
    sheet
}

fn desert() -> Sheet {
    let mut sheet = Sheet::new(0xf9d976, 0xfff6dd);
    sheet.disc(0xffffff, (0.9, 0.7), 0.3);
    for (colour, level) in [(0xeab464, 1.6), (0xd98e48, 2.0), (0xb86a32, 2.55)] {
        sheet.hills(colour, level, 0.17, 5.0 * level);
    }
    for (x, top, bottom) in [(3.0, 1.2, 2.8), (2.68, 1.6, 2.1), (3.32, 1.45, 1.9)] {
        sheet.block(0x3f6f45, (x - 0.09, top), (x + 0.09, bottom));
        sheet.disc(0x3f6f45, (x, top), 0.09);
        sheet.block(0x3f6f45, (f32::min(x, 3.0), bottom - 0.16), (f32::max(x, 3.0), bottom));
    }
    sheet
}

fn city() -> Sheet {
    let mut sheet = Sheet::new(0x0b1d3a, 0x3b6a9a);
    sheet.stars(2);
    sheet.disc(0xf4f1de, (3.3, 0.55), 0.25);
    let mut rng = fastrand::Rng::with_seed(3);
    for place in 0..8_u8 {
        let (left, top) = (0.5 * f32::from(place), 1.0 + 1.1 * rng.f32());
        sheet.block(0x0d1321, (left + 0.02, top), (left + 0.48, 3.0));
        for _ in 0..9 {
            let (x, y) =
                (left + 0.08 + 0.13 * f32::from(rng.u8(..3)), top + 0.1 + 0.2 * f32::from(rng.u8(..8)));
            sheet.block(0xffd166, (x, y), (x + 0.08, y + 0.11));
        }
    }
    sheet
}

fn balloons() -> Sheet {
    let mut sheet = Sheet::new(0x8fe0e8, 0xfdf6e3);
    sheet.hills(0xa5d66f, 2.65, 0.12, 2.0);
    for (colour, (x0, y0), size) in
        [(0x7b5ea7, (0.6, 1.6), 0.26), (0xf4a020, (1.5, 0.7), 0.36), (0xe63956, (2.9, 1.1), 0.6)]
    {
        sheet.fill(0x6b4a2f, |x, y| {
            (y - y0 - 1.45 * size).abs() < 0.12 * size && (x - x0).abs() < 0.16 * size
        });
        sheet.fill(colour, |x, y| {
            (y0 + 0.6 * size..y0 + 1.25 * size).contains(&y) && (x - x0).abs() < y0 + 1.4 * size - y
        });
        for (colour, width) in [(colour, 1.0), (0xfffaf0, 0.65), (colour, 0.25)] {
            sheet.oval(colour, (x0, y0), (size * width, size));
        }
    }
    sheet
}

fn sunflower() -> Sheet {
    let mut sheet = Sheet::new(0x2a5caa, 0x6fa8dc);
    sheet.block(0x3d7a33, (1.74, 1.5), (1.86, 3.0));
    sheet.oval(0x3d7a33, (2.25, 2.7), (0.45, 0.13));
    for (colour, turn) in [(0xe89b0c, 1.57), (0xffcf26, 0.0)] {
        sheet.fill(colour, |x, y| {
            (x - 1.8).hypot(y - 1.3) < 1.15 - 0.5 * (7.0 * (y - 1.3).atan2(x - 1.8) + turn).sin().abs()
        });
    }
    sheet.disc(0x4a2c12, (1.8, 1.3), 0.48);
    for seed in 1..70_u8 {
        let (radius, angle) = (0.052 * f32::from(seed).sqrt(), 2.4 * f32::from(seed));
        sheet.disc(0x8a5a24, (1.8 + radius * angle.cos(), 1.3 + radius * angle.sin()), 0.028);
    }
    sheet
}

fn fish() -> Sheet {
    let mut sheet = Sheet::new(0x19b5b0, 0x04405c);
    for root in [0.3, 0.55, 3.4, 3.7] {
        sheet
            .fill(0x1f9d62, |x, y| (x - root - 0.07 * (6.0 * y + 9.0 * root).sin()).abs() < 0.05 * (y - 1.4));
    }
    sheet.hills(0xcdb98a, 2.8, 0.06, 1.0);
    for ((x0, y0), size) in [((2.2, 1.3), 0.6), ((1.0, 0.7), 0.28), ((1.3, 2.1), 0.34)] {
        sheet.fill(0xf2671f, |x, y| x > x0 - 1.4 * size && (y - y0).abs() < 0.7 * (x0 - 0.7 * size - x));
        sheet.oval(0xff8a2b, (x0, y0), (size, 0.55 * size));
        sheet.oval(0xfffaf0, (x0, y0), (0.13 * size, 0.55 * size));
        sheet.disc(0x10202b, (x0 + 0.62 * size, y0 - 0.1 * size), 0.07 * size);
    }
    sheet
}

fn planet() -> Sheet {
    let mut sheet = Sheet::new(0x07060f, 0x2b1240);
    sheet.stars(4);
    let tilted = |x: f32, y: f32| (x - 1.7, y - 1.6 + 0.3 * (x - 1.7));
    let globe = |x: f32, y: f32| (x - 1.7).hypot(y - 1.6) < 0.75;
    sheet.fill(0xe0a96d, globe);
    sheet.fill(0xc17c4a, |x, y| globe(x, y) && (tilted(x, y).1 * 16.0).sin() > 0.3);
    sheet.fill(0xf1dfc0, |x, y| {
        let (along, across) = tilted(x, y);
        (1.05..1.4).contains(&along.hypot(4.0 * across)) && (across > 0.0 || !globe(x, y))
    });
    sheet.disc(0x9db4d6, (3.4, 2.3), 0.16);
    sheet
}
