"""Image files. Each page of a TIFF counts, since scanners write them; of an animation, only the first frame."""

from functools import partial

from collab_utils.documents.pictures import open_image
from collab_utils.documents.reading import Need, Reading


def read(data: bytes, reading: Reading) -> None:
    if not reading.wants_pictures:
        reading.leave_out("left out, since it is an image and only text is read")
        return
    image = open_image(data)
    frames = getattr(image, "n_frames", 1)
    if image.format == "TIFF" and frames > 1:
        for index in range(frames):
            reading.offer("page", index + 1, Need.ONLY_VIEW, partial(open_image, data, index))
        return
    if frames > 1:
        reading.warn("all frames but the first left out")
    reading.offer("", 1, Need.ONLY_VIEW, partial(open_image, data))
