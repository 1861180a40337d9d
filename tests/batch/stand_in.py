from fewmark.locator.status import Tolerance


class StandIn:
    """What a batch asks of any locator. This one finds nothing, at once."""

    dimensions, tolerance = 2, Tolerance(5, "%")

    def prepare(self):
        pass

    def save(self, path):
        path.write_text(repr(vars(self)))

    def locate_all(self, image, fast, specimens):
        return []
