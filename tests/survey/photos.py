from teascout.core.images import open_photo
from teascout.survey.captures import capture_of


def photo_capture(path):
    with open_photo(path) as image:
        return capture_of(image)
