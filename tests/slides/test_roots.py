"""A service reads no file outside its roots, whatever a slide names."""

import pytest

from polykaryon.errors import AccessError
from polykaryon.slides import open_slide
from slide_files import texture
from slide_formats import write_dicom, write_mirax, write_vms


@pytest.mark.parametrize(
    ("write", "name", "part"),
    [
        (write_mirax, "a.mrxs", "Data0.dat"),
        (write_mirax, "a.mrxs", "Slidedat.ini"),
        (write_vms, "a.vms", "a.image.jpg"),
        (write_dicom, "a.dcm", "*"),
    ],
)
def test_a_part_that_links_outside_is_refused(write, name, part, tmp_path):
    (root := tmp_path / "root").mkdir()
    slide = write(root / name, texture(256, 256), 0.25)
    open_slide(slide, roots=[root]).close()
    moved = next(path for path in root.rglob(part) if path.is_file() and path != slide)
    moved.symlink_to(moved.rename(tmp_path / "outside"))
    with pytest.raises(AccessError):
        open_slide(slide, roots=[root])


@pytest.mark.parametrize("exists", [True, False])
def test_a_part_named_outside_is_refused_without_telling_whether_it_is_there(exists, tmp_path):
    (root := tmp_path / "root").mkdir()
    slide = write_mirax(root / "a.mrxs", texture(256, 256), 0.25)
    if exists:
        (root / "a" / "Index.dat").rename(tmp_path / "Index.dat")
    keys = root / "a" / "Slidedat.ini"
    keys.write_text(keys.read_text().replace("=Index.dat", "=../../Index.dat"))
    with pytest.raises(AccessError):
        open_slide(slide, roots=[root])
