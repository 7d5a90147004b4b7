"""What an entity's text is, and how it falls into words."""

import re
from urllib.parse import unquote

from kgweave.graph.vocabulary import Vocabulary

LONGEST_TEXT = 2000  # characters of a description that are read

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^\W_{_IDEOGRAPHS}]+")
_CODE = re.compile(r"/\w/\S+|[\x21-\x7e]*\d[\x21-\x7e]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w\w\w)(?:ies|ied|ing|es|ed|(?<!s)s|e|y)$")
_FUNCTION_WORDS = (
    "a an and any are as at be been being but by can do e especially etc for from g had has have "
    "having he her his i if in into is it its may no not of on one or other out s she so some "
    "someone something such than that the their them there they this to up used usually was were "
    "what when which who will with you"
)
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def entity_texts(entities: Vocabulary) -> tuple[list[str], list[str]]:
    """Names and descriptions, as far as they are read."""
    pairs = zip(entities.ids, entities.names, strict=True)
    names = [read_name(id_, name) for id_, name in pairs]
    return names, [text[:LONGEST_TEXT] for text in entities.descriptions]


def read_name(id_: str, name: str) -> str:
    """An id serves as the name unless it is a code such as Q42."""
    if name != id_:
        return name[:200]
    if "://" in id_:
        id_ = unquote(re.split("[/#]", id_.rstrip("/#"))[-1])
    return "" if _CODE.fullmatch(id_) else _HUMP.sub(" ", id_[:200]).replace("_", " ")


def words(text: str) -> list[str]:
    """Lower-case words; each Chinese or Japanese character is one."""
    return _WORD.findall(text.casefold())


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in FUNCTION_WORDS]


def entity_words(entities: Vocabulary) -> list[list[str]]:
    """The content words of each entity's name and description."""
    return [content_words(" ".join(parts)) for parts in zip(*entity_texts(entities), strict=True)]


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def is_english(names: list[str], descriptions: list[str]) -> bool:
    step = max(1, len(names) // 2000)
    prose = words(" ".join(descriptions[::step]))
    every = words(" ".join(names[::step])) + prose
    if sum(word.isascii() for word in every) < 0.9 * len(every):
        return False
    telling = {"the", "of", "and", "is", "or", "to", "that", "with", "for", "by"}
    return len(prose) < 100 or sum(word in telling for word in prose) > 0.03 * len(prose)


def mention_spans(name: str, text: str) -> list[tuple[int, int]]:
    """Where `text` has the words of `name`, but for their endings: (start, stop) characters."""
    wanted = [stem(word) for word in words(name)]
    found = list(_WORD.finditer(text))
    stems = [stem(match[0].casefold()) for match in found]
    starts = [i for i in range(len(found)) if wanted and stems[i : i + len(wanted)] == wanted]
    return [(found[i].start(), found[i + len(wanted) - 1].end()) for i in starts]
