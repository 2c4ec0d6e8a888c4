"""One picture, saved in each form that cameras and editors give it."""

import io
import struct
from itertools import product

import av
import cv2
import numpy as np
import pillow_heif
from PIL import Image

from teascout.media.video import decode_video

T = Image.Transpose
STORED_AS = [None, T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM]
STORED_AS += [T.TRANSPOSE, T.ROTATE_90, T.TRANSVERSE, T.ROTATE_270]


def saved(image, kind, **options):
    buffer = io.BytesIO()
    if kind == "HEIF":  # not through Pillow, so that the product must register the format itself
        pillow_heif.from_pillow(image).save(buffer, enc_params={"preset": "ultrafast"}, **options)
    else:
        image.save(buffer, kind, **options)
    return buffer.getvalue()


def turned(upright, orientation, kind, **options):
    """As a camera stores it: sideways or mirrored, with the tag that undoes that."""
    exif, turn = Image.Exif(), STORED_AS[orientation - 1]
    exif[0x0112] = orientation
    stored = upright if turn is None else upright.transpose(turn)
    return saved(stored, kind, exif=exif.tobytes() if kind == "HEIF" else exif, **options)


def exact_forms(upright, orientations=range(1, 9)):
    """By file name, forms that hold these very pixels."""
    deep = np.asarray(upright)[..., ::-1].astype(np.uint16) * 257
    forms = {
        "alpha.png": saved(upright.convert("RGBA"), "PNG"),
        "sixteen bits.png": cv2.imencode(".png", deep)[1].tobytes(),
        "sixteen bits.tiff": cv2.imencode(".tiff", deep)[1].tobytes(),
        "cmyk.tif": saved(upright.convert("CMYK"), "TIFF"),
        "plain.bmp": saved(upright, "BMP"),
        "really a png.jpg": saved(upright, "PNG"),
        "row 4/চা পাতা 茶.PNG": saved(upright, "PNG"),
    }
    for orientation in orientations:
        forms[f"turn {orientation}.png"] = turned(upright, orientation, "PNG", compress_level=1)
        forms[f"turn {orientation}.TIF"] = turned(upright, orientation, "TIFF")
        forms[f"turn {orientation}.tiff"] = turned(
            upright, orientation, "TIFF", compression="tiff_lzw"
        )
        forms[f"turn {orientation}.webp"] = turned(
            upright, orientation, "WEBP", lossless=True, method=0
        )
    return forms


def lossy_forms(upright, heic_orientations=range(1, 9)):
    """Forms that hold them to within a fine compression."""
    fine = {"quality": 100, "subsampling": 0}
    jpeg, heic = saved(upright, "JPEG", **fine), saved(upright, "HEIF", quality=95, chroma=444)
    stale = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" tiff:Orientation="6"/>'
    forms = {
        "progressive.jpeg": saved(upright, "JPEG", progressive=True, **fine),
        "cmyk.jpg": saved(upright.convert("CMYK"), "JPEG", **fine),
        "gain map.JPG": saved(upright, "MPO", save_all=True, append_images=[upright], **fine),
        "motion photo.jpg": jpeg + b"\0\0\0\x18ftypmp42\xff\xda" + bytes(5000),
        "bad exif.jpg": saved(upright, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f", **fine),
        "stale xmp.jpg": saved(upright, "JPEG", xmp=stale, **fine),
        "download.jfif": jpeg,
        "really a heic.jpg": heic,
        "other brand.heif": heic[:8] + b"mif1" + heic[12:],
        "tiled.heic": saved(upright, "HEIF", quality=95, chroma=444, tile_size=128),
        "phone.avif": turned(upright, 6, "AVIF", quality=100, subsampling="4:4:4", speed=10),
    }
    for orientation in range(1, 9):
        forms[f"turn {orientation}.jpg"] = turned(upright, orientation, "JPEG", **fine)
    for orientation in heic_orientations:
        forms[f"turn {orientation}.HEIC"] = turned(
            upright, orientation, "HEIF", quality=95, chroma=444
        )
    return forms


CLUTTER = {
    "._turn 1.jpg": b"\0\5\26\7",
    "row 4/Thumbs.db": b"\xd0\xcf",
    "turn 1.xmp": b"<x/>",
    "turn 1.AAE": b"<plist/>",
    ".Trashes/old.jpg": b"",
    "$RECYCLE.BIN/S-1/$R0.jpg": b"",
    "row 4/@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg": b"",
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_video(path, frames_bgr, degrees=0, codec="libx264rgb", metadata=None, **options):
    """Stored so that a player turns it anticlockwise by `degrees`; by default without loss."""
    stored = [np.ascontiguousarray(np.rot90(frame, -degrees // 90)) for frame in frames_bgr]
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(metadata or {})
        lossless = codec == "libx264rgb"
        stream = container.add_stream(codec, 10, {"crf": "0"} if lossless else {})
        stream.codec_context.height, stream.codec_context.width = stored[0].shape[:2]
        stream.codec_context.pix_fmt = "bgr24" if lossless else "yuvj420p"
        if degrees:
            stream.set_display_rotation(degrees)
        for frame in stored:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    return path


def grey_press_profile():
    """An ICC profile of a press on which any ink prints the same grey."""
    ramp, identity = bytes(range(256)), struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    lab = b"".join(bytes([128 if any(ink) else 255, 128, 128]) for ink in product((0, 1), repeat=4))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + identity + ramp * 4 + lab + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def read_video(path):
    return ((offset_s, pixels.bgr) for offset_s, pixels in decode_video(path))
