"""Write small slides in other scanners' formats, with as little metadata as OpenSlide accepts."""

import struct
from io import BytesIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from slide_files import pyramid

TILE = 64


def jpeg(pixels, **options):
    coded = BytesIO()
    Image.fromarray(pixels).save(coded, "JPEG", **{"quality": 95, "subsampling": 0} | options)
    return coded.getvalue()


def padded(pixels, side=TILE, value=0):
    below, beside = (-length % side for length in pixels.shape[:2])
    return np.pad(pixels, ((0, below), (0, beside), (0, 0)), constant_values=value)


def tiles(pixels, value=0):
    """Return the tiles row by row, by their column and row."""
    pixels = padded(pixels, value=value)
    return {
        (x // TILE, y // TILE): np.ascontiguousarray(pixels[y : y + TILE, x : x + TILE])
        for y in range(0, pixels.shape[0], TILE)
        for x in range(0, pixels.shape[1], TILE)
    }


def write_coded_tiles(tiff, pixels, code=jpeg, *, missing=(), photometric="ycbcr", **tags):
    """Add a page whose tiles hold exactly the bytes that `code` returns."""
    tiff.write(
        (b"" if place in missing else code(tile) for place, tile in tiles(pixels).items()),
        shape=pixels.shape,
        dtype=np.uint8,
        tile=(TILE, TILE),
        photometric=photometric,
        **{"compression": "jpeg", "metadata": None} | tags,
    )


def write_philips(path, pixels, mpp, *, missing=()):
    """Every level is padded to whole tiles, so the levels' sizes do not give their scale."""

    def attribute(name, content):
        return f'<Attribute Name="{name}">{content}</Attribute>'

    def spacing(scale):
        return attribute("DICOM_PIXEL_SPACING", f'"{mpp * scale / 1000}" "{mpp * scale / 1000}"')

    scales = (1, 2, 4, 8)
    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(n)}</DataObject>' for n in scales
    )
    image = (
        attribute("PIM_DP_IMAGE_TYPE", "WSI")
        + spacing(1)
        + attribute("PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE", f"<Array>{levels}</Array>")
    )
    images = attribute("PIM_DP_SCANNED_IMAGES", f"<Array><DataObject>{image}</DataObject></Array>")
    with tifffile.TiffWriter(path) as tiff:
        for scale, level in zip(scales, pyramid(padded(pixels, value=255), scales), strict=True):
            write_coded_tiles(
                tiff,
                padded(level),
                missing=missing if scale == 1 else (),
                software="Philips DP v1.0",
                description=f'<DataObject ObjectType="DPUfsImport">{images}</DataObject>',
                subfiletype=int(scale > 1),
            )
    return path


def write_leica(path, pixels, mpp, *, offset=(0, 0)):
    """The scan lies `offset` pixels from the corner of the glass."""
    levels = pyramid(pixels, (1, 4))
    width, height, x, y = (round(length * mpp * 1000) for length in (*pixels.shape[1::-1], *offset))
    dimensions = "".join(
        f'<dimension sizeX="{level.shape[1]}" sizeY="{level.shape[0]}" r="{i}" ifd="{i}"/>'
        for i, level in enumerate(levels)
    )
    description = f"""<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="{2 * (x + width)}" sizeY="{2 * (y + height)}"><image>
        <pixels>{dimensions}</pixels><view sizeX="{width}" sizeY="{height}" offsetX="{x}" offsetY="{y}"/>
        <scanSettings><objectiveSettings><objective>40</objective></objectiveSettings><illuminationSettings>
        <illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings>
        </image></collection></scn>"""
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for level in levels:
            write_coded_tiles(
                tiff, level, description=description, resolution=(1e4 / mpp,) * 2, resolutionunit="centimeter"
            )
    return path


def write_ndpi(path, pixels, mpp):
    """Each level is one JPEG with restart markers. Directories follow their data, with 64-bit links."""
    content = bytearray(b"II*\0" + bytes(8))
    link = 4
    for scale, level in zip((1, 4), pyramid(pixels, (1, 4)), strict=True):
        height, width, _ = level.shape
        coded = jpeg(level, restart_marker_rows=1)
        start = len(content)
        content += coded + bytes(len(coded) % 2)
        resolution = len(content)
        content += struct.pack("<II", round(1e4 / mpp / scale), 1)
        short, long, rational, real = 3, 4, 5, 11
        tags = [
            (256, long, width),
            (257, long, height),
            (259, short, 7),
            (262, short, 6),
            (273, long, start),
            (277, short, 3),
            (278, long, height),
            (279, long, len(coded)),
            (282, rational, resolution),
            (283, rational, resolution),
            (296, short, 3),
            (65420, long, 1),  # Marks the format.
            (65421, real, int.from_bytes(struct.pack("<f", 40 / scale), "little")),  # The lens.
            (65424, 9, 0),  # The focal plane.
        ]
        content[link : link + 8] = struct.pack("<Q", len(content))
        content += struct.pack("<H", len(tags))
        content += b"".join(struct.pack("<HHII", tag, kind, 1, value) for tag, kind, value in tags)
        link = len(content)
        content += bytes(8 + 4 * len(tags))
    path.write_bytes(content)
    return path


def write_vms(path, pixels, mpp):
    """Hamamatsu's older format: a text file that names a JPEG for each of two levels."""
    height, width, _ = pixels.shape
    for name, level in zip(("image", "map"), pyramid(pixels, (1, 4)), strict=True):
        path.with_suffix(f".{name}.jpg").write_bytes(jpeg(level, restart_marker_rows=1))
    path.write_text(
        "[Virtual Microscope Specimen]\nNoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\n"
        f"ImageFile={path.stem}.image.jpg\nMapFile={path.stem}.map.jpg\n"
        f"PhysicalWidth={round(width * mpp * 1000)}\nPhysicalHeight={round(height * mpp * 1000)}\n"
    )
    return path


def write_mirax(path, pixels, mpp, *, missing=()):
    """Level N is in DataN.dat. `missing` holds the column and row of each tile that was not scanned."""
    folder = path.with_suffix("")
    folder.mkdir()
    path.write_bytes(jpeg(pixels[::8, ::8]))
    scales = (1, 2, 4)
    slide_id = "0123456789abcdef" * 2
    pixels = padded(pixels, value=255)
    down, across = (side // TILE for side in pixels.shape[:2])
    lists = 5 + len(slide_id) + 8
    pointers, pages, sections = b"", b"", ""
    for number, (scale, level) in enumerate(zip(scales, pyramid(pixels, scales), strict=True)):
        data, entries = b"", []
        for (column, row), tile in tiles(level, 255).items():
            if scale > 1 or (column, row) not in missing:
                coded = jpeg(tile)
                entries.append(
                    struct.pack("<4i", (row * across + column) * scale, len(data), len(coded), number)
                )
                data += coded
        (folder / f"Data{number}.dat").write_bytes(data)
        head = lists + 4 * len(scales) + len(pages)
        pointers += struct.pack("<i", head)
        # An empty page, a page of one tile, and a page of the rest.
        pages += struct.pack("<4i", 0, head + 8, 1, head + 32) + entries[0]
        pages += struct.pack("<2i", len(entries) - 1, 0) + b"".join(entries[1:])
        sections += (
            f"[LEVEL_{number}]\nIMAGE_CONCAT_FACTOR={int(scale > 1)}\nOVERLAP_X=0\nOVERLAP_Y=0\n"
            f"MICROMETER_PER_PIXEL_X={mpp * scale}\nMICROMETER_PER_PIXEL_Y={mpp * scale}\nIMAGE_FORMAT=JPEG\n"
            f"IMAGE_FILL_COLOR_BGR=0\nDIGITIZER_WIDTH={TILE}\nDIGITIZER_HEIGHT={TILE}\n"
        )
    header = f"01.02{slide_id}".encode() + struct.pack("<2i", lists, lists)
    (folder / "Index.dat").write_bytes(header + pointers + pages)
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=01.03\nSLIDE_ID={slide_id}\nIMAGENUMBER_X={across}\nIMAGENUMBER_Y={down}\n"
        "OBJECTIVE_MAGNIFICATION=20\n[HIERARCHICAL]\nINDEXFILE=Index.dat\nNONHIER_COUNT=0\n"
        "HIER_COUNT=1\nHIER_0_NAME=Slide zoom level\nHIER_0_COUNT=3\n"
        + "".join(f"HIER_0_VAL_{n}_SECTION=LEVEL_{n}\n" for n in range(3))
        + "[DATAFILE]\nFILE_COUNT=3\n"
        + "".join(f"FILE_{n}=Data{n}.dat\n" for n in range(3))
        + sections
    )
    return path


def _jpeg_2000(tile, **options):
    return bytes(imagecodecs.jpeg2k_encode(tile, codecformat="j2k", **options))


DICOM_CODINGS = {
    "jpeg-ybr": (uid.JPEGBaseline8Bit, "YBR_FULL_422", lambda tile: jpeg(tile, subsampling=1)),
    "jpeg-rgb": (uid.JPEGBaseline8Bit, "RGB", lambda tile: jpeg(tile, keep_rgb=True)),
    "j2k-rgb": (uid.JPEG2000Lossless, "RGB", lambda tile: _jpeg_2000(tile, mct=False, reversible=True)),
    "j2k-rct": (uid.JPEG2000Lossless, "YBR_RCT", lambda tile: _jpeg_2000(tile, mct=True, reversible=True)),
    "j2k-ict": (uid.JPEG2000, "YBR_ICT", lambda tile: _jpeg_2000(tile, mct=True, reversible=False)),
    "raw": (uid.ExplicitVRLittleEndian, "RGB", np.ndarray.tobytes),
}


def _dataset(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def write_dicom(path, pixels, mpp, *, coding="jpeg-ybr", series="1.2.3", icc=None):
    """`path` is the finest level; the others are beside it, as STEM.2.dcm and STEM.4.dcm."""
    syntax, photometric, code = DICOM_CODINGS[coding]
    across, down = np.broadcast_to(mpp, 2) / 1000
    for scale, level in zip((1, 2, 4), pyramid(pixels, (1, 2, 4)), strict=True):
        frames = [code(tile) for tile in tiles(level).values()]
        measures = _dataset(PixelSpacing=[f"{down * scale:.8f}", f"{across * scale:.8f}"])
        kind = "ORIGINAL PRIMARY VOLUME NONE" if scale == 1 else "DERIVED PRIMARY VOLUME RESAMPLED"
        dataset = _dataset(
            SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
            SOPInstanceUID=f"{series}.{scale}",
            SeriesInstanceUID=series,
            ImageType=kind.split(),
            DimensionOrganizationType="TILED_FULL",
            TotalPixelMatrixRows=level.shape[0],
            TotalPixelMatrixColumns=level.shape[1],
            Rows=TILE,
            Columns=TILE,
            NumberOfFrames=len(frames),
            SamplesPerPixel=3,
            PlanarConfiguration=0,
            PhotometricInterpretation=photometric,
            BitsAllocated=8,
            BitsStored=8,
            HighBit=7,
            PixelRepresentation=0,
            SharedFunctionalGroupsSequence=[_dataset(PixelMeasuresSequence=[measures])],
            OpticalPathSequence=[_dataset(ICCProfile=icc)] if icc else [],
            PixelData=encapsulate(frames) if syntax.is_compressed else b"".join(frames),
        )
        dataset.file_meta = FileMetaDataset(_dataset())
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path if scale == 1 else path.with_suffix(f".{scale}.dcm"), enforce_file_format=True)
    return path


WRITERS = {
    "philips.tiff": write_philips,
    "leica.scn": write_leica,
    "hamamatsu.ndpi": write_ndpi,
    "hamamatsu.vms": write_vms,
    "mirax.mrxs": write_mirax,
    "dicom.dcm": write_dicom,
}
