"""The ways in which people make one picture file from another.

`SPARE` kinds only resize or re-encode, and `VERSIONS` change the picture. The constants were tuned on
those two. The `UNSEEN` kinds were written at the same time, and first run when the constants were fixed.
"""

import io
import random
from collections.abc import Callable

import numpy as np
from photos import scale
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Picture = Image.Image
Edit = Callable[[Picture], Picture]
Encoding = Callable[[Picture], bytes]
Filter = Image.Resampling


def encode(picture: Picture, kind: str = "JPEG", **settings: object) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, kind, **settings)
    return encoded.getvalue()


def recompress(picture: Picture, quality: int) -> Picture:
    return Image.open(io.BytesIO(encode(picture, quality=quality)))


def chance(picture: Picture) -> random.Random:
    return random.Random(picture.resize((4, 4)).tobytes())


def mapped(picture: Picture, change: Callable[[np.ndarray], np.ndarray]) -> Picture:
    return Image.fromarray(change(np.asarray(picture, np.float32)).round().clip(0, 255).astype(np.uint8))


def noise(picture: Picture, deviation: float = 10) -> Picture:
    grain = np.random.default_rng(int(np.asarray(picture).sum()))
    return mapped(
        picture, lambda pixels: pixels + deviation * grain.standard_normal(pixels.shape, np.float32)
    )


def lettered(picture: Picture, text: str, at: tuple[float, float], size: float, **style: object) -> Picture:
    layer = Image.new("RGBA", picture.size)
    font = ImageFont.load_default(max(6, int(min(picture.size) * size)))
    corner = picture.width * at[0], picture.height * at[1]
    ImageDraw.Draw(layer).text(corner, text, font=font, **style)  # type: ignore[arg-type]
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")


def watermark(picture: Picture) -> Picture:
    return lettered(picture, "(c) example.org", (0.05, 0.82), 0.1, fill="white")


def trim(picture: Picture, share: float) -> Picture:
    x, y = round(picture.width * share), round(picture.height * share)
    return picture.crop((x, y, picture.width - x, picture.height - y))


def centre(picture: Picture, aspect: float) -> Picture:
    """The largest centred crop of this shape. A picture that has the shape already is cut to 4:3."""
    aspect = aspect if abs(picture.width / picture.height / aspect - 1) > 0.05 else 4 / 3
    size = (
        min(picture.width, round(picture.height * aspect)),
        min(picture.height, round(picture.width / aspect)),
    )
    return ImageOps.fit(picture, size)


def bars(picture: Picture, colour: str) -> Picture:
    side = max(picture.size)
    return ImageOps.pad(
        picture, (side if picture.width != picture.height else side * 4 // 3, side), color=colour
    )


def hue(picture: Picture, turn: int) -> Picture:
    angle, *rest = picture.convert("HSV").split()
    return Image.merge("HSV", [angle.point(lambda value: (value + turn) % 256), *rest]).convert("RGB")


def vignette(picture: Picture) -> Picture:
    y, x = np.ogrid[-1 : 1 : picture.height * 1j, -1 : 1 : picture.width * 1j]
    return mapped(picture, lambda pixels: pixels * (1 - 0.35 * (x * x + y * y))[..., None])


def phone(picture: Picture, ground: str, ink: str, place: float) -> Picture:
    """A screenshot of a feed, with the picture this far down the free space."""
    screen, shown = Image.new("RGB", (585, 1266), ground), ImageOps.contain(picture, (585, 800))
    top = 130 + int((1266 - 330 - shown.height) * place)
    screen.paste(shown, ((585 - shown.width) // 2, top))
    draw, font = ImageDraw.Draw(screen), ImageFont.load_default(22)
    draw.text((24, 16), "09:41", ink, font)
    draw.ellipse((16, top - 56, 60, top - 12), "#c06080")
    draw.text((72, top - 46), "a_friend", ink, font)
    for line, text in enumerate(["128 likes", "What a day it was, and what a view", "See all 14 comments"]):
        draw.text((16, top + shown.height + 16 + 32 * line), text, ink, font)
    for left in range(40, 585, 120):
        draw.rounded_rectangle((left, 1200, left + 36, 1236), 8, outline=ink, width=3)
    return screen


def desktop(picture: Picture) -> Picture:
    """A screenshot of a web page in a browser."""
    screen, shown = Image.new("RGB", (1280, 800), "white"), ImageOps.contain(picture, (640, 520))
    draw, font = ImageDraw.Draw(screen), ImageFont.load_default(16)
    draw.rectangle((0, 0, 1280, 70), "#dee1e6")
    draw.rounded_rectangle((120, 22, 1100, 52), 14, "white")
    draw.rectangle((0, 70, 220, 800), "#24303c")
    for line in range(14):
        draw.text((24, 100 + 34 * line), f"Album number {line * 7}", "#c8d0d8", font)
        draw.text((950, 140 + 26 * line), "Some words about this picture, and more"[line:], "#333", font)
    screen.paste(shown, (270, 140))
    return screen


def meme(picture: Picture) -> Picture:
    framed = ImageOps.expand(picture, (0, picture.height // 4, 0, 0), "white")
    return lettered(framed, "When the weekend is over\nbut you are not", (0.03, 0.02), 0.06, fill="black")


def blurred_bars(picture: Picture) -> Picture:
    size = (
        (max(picture.size) * 4 // 3, picture.height)
        if picture.height >= picture.width
        else (picture.width,) * 2
    )
    ground = ImageOps.fit(picture, size).filter(ImageFilter.GaussianBlur(picture.width / 25))
    ground.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
    return ground


def sticker(picture: Picture) -> Picture:
    marked, dice, radius = picture.copy(), chance(picture), min(picture.size) / 8
    x, y = (dice.uniform(radius, side - radius) for side in picture.size)
    ImageDraw.Draw(marked).ellipse((x - radius, y - radius, x + radius, y + radius), "#ffd21e", "black", 2)
    return marked


def retouch(picture: Picture) -> Picture:
    """A spot near the middle is painted over with its neighbour."""
    mended, side = picture.copy(), min(picture.size) // 12
    x, y = picture.width // 2, picture.height // 2
    mended.paste(picture.crop((x - 2 * side, y, x - side, y + side)), (x, y))
    return mended


def pixelate(picture: Picture) -> Picture:
    hidden, box = picture.copy(), tuple(side * n // 5 for n in (2, 3) for side in picture.size)
    part = picture.crop(box)  # type: ignore[arg-type]
    hidden.paste(part.resize((6, 6), Filter.BOX).resize(part.size, Filter.NEAREST), box[:2])  # type: ignore[arg-type]
    return hidden


def tiled_mark(picture: Picture) -> Picture:
    for row in range(4):
        picture = lettered(
            picture, "PROOF  " * 6, (-0.1 * row, 0.08 + row / 4), 0.09, fill=(255, 255, 255, 90)
        )
    return picture


def resized(picture: Picture, factor: float, kernel: Image.Resampling) -> Picture:
    return picture.resize((round(picture.width * factor), round(picture.height * factor)), kernel)


SPARE: dict[str, Encoding] = {
    "JPEG quality 30": lambda p: encode(p, quality=30),
    "JPEG quality 75": lambda p: encode(p, quality=75),
    "JPEG quality 95": lambda p: encode(p, quality=95),
    "JPEG 40, then 90": lambda p: encode(recompress(p, 40), quality=90),
    "PNG": lambda p: encode(p, "PNG", compress_level=1),
    "WebP": lambda p: encode(p, "WEBP", quality=80, method=2),
    "Half size": lambda p: encode(scale(p, 0.5), quality=85),
    "80%, bilinear": lambda p: encode(resized(p, 0.8, Filter.BILINEAR), quality=90),
    "128 px thumbnail": lambda p: encode(ImageOps.contain(p, (128, 128)), quality=75),
    "Enlarged 1.3x": lambda p: encode(resized(p, 1.3, Filter.BICUBIC), quality=75),
    "60% at 70, then 2.2x": lambda p: encode(
        resized(recompress(scale(p, 0.6), 70), 2.2, Filter.BICUBIC), quality=85
    ),
    "Enlarged 2x": lambda p: encode(scale(p, 2), quality=92),
}

UNSEEN_SPARE: dict[str, Encoding] = {
    "Progressive, 4:4:4, 60": lambda p: encode(p, quality=60, progressive=True, subsampling=0),
    "Another quantisation table": lambda p: encode(p, qtables="web_medium"),
    "60%, box filter, PNG": lambda p: encode(resized(p, 0.6, Filter.BOX), "PNG", compress_level=1),
    "70%, WebP": lambda p: encode(scale(p, 0.7), "WEBP", quality=70, method=2),
    "AVIF": lambda p: encode(p, "AVIF", quality=70, speed=9),
    "Enlarged 1.5x, PNG": lambda p: encode(resized(p, 1.5, Filter.BILINEAR), "PNG", compress_level=1),
}

VERSIONS: dict[str, Edit] = {
    "Blur": lambda p: p.filter(ImageFilter.GaussianBlur(min(2, max(p.size) / 128))),
    "Sharpened": lambda p: p.filter(ImageFilter.UnsharpMask(2, 100, 2)),
    "Noise": noise,
    "Brightness 1.25": lambda p: ImageEnhance.Brightness(p).enhance(1.25),
    "Brightness 0.97": lambda p: ImageEnhance.Brightness(p).enhance(0.97),
    "Contrast 0.7": lambda p: ImageEnhance.Contrast(p).enhance(0.7),
    "Gamma 0.5": lambda p: mapped(p, lambda pixels: 255 * (pixels / 255) ** 0.5),
    "Saturation 1.2": lambda p: ImageEnhance.Color(p).enhance(1.2),
    "Warmer by 6%": lambda p: mapped(p, lambda pixels: pixels * np.array([1.06, 1, 0.94])),
    "Hue turned": lambda p: hue(p, 40),
    "Grey": lambda p: p.convert("L"),
    "Vignette": vignette,
    "Watermark": watermark,
    "Faint watermark": lambda p: lettered(p, "Studio", (0.7, 0.85), 0.06, fill=(255, 255, 255, 110)),
    "Retouched spot": retouch,
    "Mirrored": ImageOps.mirror,
    "2.5% off each edge": lambda p: trim(p, 0.025),
    "5% off each edge": lambda p: trim(p, 0.05),
    "10% off each edge": lambda p: trim(p, 0.1),
    "Square crop": lambda p: centre(p, 1),
    "3° turn": lambda p: p.rotate(3, Filter.BICUBIC),
    "White border": lambda p: ImageOps.expand(p, max(p.size) // 14, "white"),
    "Black bars": lambda p: bars(p, "black"),
    "Caption above": meme,
    "Phone screenshot": lambda p: phone(p, "white", "black", 0.2),
}

UNSEEN_VERSIONS: dict[str, Edit] = {
    "Sepia": lambda p: ImageOps.colorize(p.convert("L"), "#2b1700", "#fff1d0", "#a07848"),
    "Equalised": ImageOps.equalize,
    "Posterised": lambda p: ImageOps.posterize(p, 3),
    "Negative": ImageOps.invert,
    "Red and blue swapped": lambda p: Image.merge("RGB", p.split()[::-1]),
    "Median filter": lambda p: p.filter(ImageFilter.MedianFilter(5)),
    "Sticker": sticker,
    "Pixelated part": pixelate,
    "Tiled watermark": tiled_mark,
    "Instant-film frame": lambda p: ImageOps.expand(p, (p.width // 16,) * 3 + (p.height // 4,), "#f4f0e6"),
    "Blurred bars": blurred_bars,
    "Dark phone screenshot": lambda p: phone(p, "#101418", "#e8e8e8", 0.7),
    "Browser screenshot": desktop,
    "16:9 crop": lambda p: centre(p, 16 / 9),
    "4:5 crop with a filter": lambda p: vignette(ImageEnhance.Color(centre(p, 0.8)).enhance(0.6)),
    "Straightened by 5°": lambda p: trim(p.rotate(-5, Filter.BICUBIC), 0.06),
    "Quarter turn, halved": lambda p: scale(p.transpose(Image.Transpose.ROTATE_90), 0.5),
}
