"""XML, with the line of each element."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from fewmark.arrays import Array
from fewmark.formats.text import LabelFile, numbers, whole_points


@dataclass(eq=False, slots=True)
class Element:
    tag: str
    values: dict[str, str]
    line: int
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    def below(self, tag: str) -> Iterator["Element"]:
        return (child for child in self.children if child.tag == tag)


def has_root(file: LabelFile, tag: str) -> bool:
    return f"<{tag}".encode() in file.content[:4096]


def read_xml(file: LabelFile) -> Element:
    """The root. A comment is an element with the tag "!". The declared encoding is ignored, as dlib's is untrue."""
    parser = expat.ParserCreate("utf-8")
    path = [Element("", {}, 1)]
    comments = []

    def start(tag: str, values: dict[str, str]) -> None:
        path[-1].children.append(element := Element(tag, values, parser.CurrentLineNumber))
        path.append(element)

    def add_text(text: str) -> None:
        if not text.isspace():
            path[-1].text += text

    def refuse_entity(*_: object) -> None:
        raise file.error(parser.CurrentLineNumber, "declares an entity, which label files never do. Remove it.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = add_text, refuse_entity
    parser.CommentHandler = lambda text: comments.append(Element("!", {}, parser.CurrentLineNumber, text.strip()))
    try:
        parser.Parse(file.content, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise file.error(error.lineno, f"is cut short or is not XML ({cause}). Export it again.") from None
    root = path[0].children[0]
    root.children += comments
    return root


def require(file: LabelFile, element: Element, *names: str) -> None:
    for name in names:
        if not element.values.get(name):
            raise file.error(element.line, f"the <{element.tag}> has no {name}. Correct it, or export the file again.")


def xml_points(file: LabelFile, elements: list[Element], axes: str) -> Array:
    """(n, d) from elements that have an attribute for each axis."""
    words = [element.values.get(axis, "") for element in elements for axis in axes]
    if not all(words):
        require(file, elements[words.index("") // len(axes)], *axes)
    lines = [element.line for element in elements for _ in axes]
    return whole_points(numbers(words, lines, file.at()).reshape(-1, len(axes)))
