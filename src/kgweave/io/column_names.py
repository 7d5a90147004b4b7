"""The usual names of columns, and the form in which they are compared."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import product


def _words(text: str) -> list[str]:
    return text.split()


# Each list is in order of preference: `source` is the head only where there is no `subject`.
ENDS = [
    pair.split("/")
    for pair in _words(
        "head/tail subject/object subj/obj sub/obj 头实体/尾实体 头节点/尾节点 头/尾 主语/宾语 "
        "主体/客体 主实体/客实体 首实体/尾实体 source/target source/destination src/dst src/dest "
        "src/tgt src/trg from/to 源实体/目标实体 源节点/目标节点 源/目标 起点/终点 "
        "起始节点/结束节点 起始节点/终止节点 起始节点/目标节点 頭實體/尾實體 主語/賓語 "
        "h/t s/o lhs/rhs left/right entity/value 实体/属性值 实体/值 start/end"
    )
]
_SUFFIXES = ["", *_words("id entityid nodeid uri iri curie entity node name label text 名称")]
NUMBERED_END = re.compile("entity|node|e1$|实体|节点")
PAIRS = [(head + end, tail + end) for (head, tail), end in product(ENDS, _SUFFIXES)]
_RELATION_WORDS = _words(
    "relation relationship predicate relations relationships 关系 谓语 谓词 關係 謂語 "
    "predicado prédicat prädikat relación beziehung"
)
RELATIONS = [
    *(word + end for end in ("", "id", "type", "name", "label") for word in _RELATION_WORDS),
    *_words("关系类型 关系名称 关系名 edgetype edgelabel linktype metaedge"),
    *_words("reltype relid relname attributename propertyname 属性名 属性名称"),
]
# These are also the names of real relations, so they never make a header on their own.
MAYBE_RELATIONS = _words(
    "rel pred r p property propertyid attribute 属性 edge verb interaction type label link 类型 边"
)
PLAIN_IDS = _words(":id id entityid relationid nodeid 实体id 关系id 编号 实体编号 关系编号")
IDS = PLAIN_IDS + _words(
    "identifier qid pid mid uri iri curie 标识 key code entity relation node item property "
    "predicate 实体 关系 节点"
)
NAMES = _words(
    "name label entityname relationname nodename displayname preflabel itemlabel propertylabel "
    "title 名称 名字 姓名 实体名称 实体名 关系名称 关系名 名稱 标签"
)
DESCRIPTIONS = _words(
    "description desc definition abstract summary gloss comment itemdescription "
    "entitydescription text 描述 简介 说明 定义 介绍 摘要"
)
ALIASES = _words(
    "aliases alias synonyms synonym altlabel altlabels itemaltlabel altnames alternatenames "
    "alternativenames othernames alsoknownas aka 别名 别称 同义词 別名"
)


def key(cell: str) -> str:
    """A column's name without its case, spaces, punctuation or Neo4j type."""
    cell = unicodedata.normalize("NFKC", cell[:200]).casefold()
    if found := re.search(r":(start_id|end_id|id|type|label|ignore)\b", cell):
        return found[0]
    return re.sub(r":string$|[\W_]+", "", cell)


def first_of(keys: list[str], wanted: Iterable[str]) -> int | None:
    return next((keys.index(name) for name in wanted if name in keys), None)


def aliases_column(cells: Sequence[object]) -> int | None:
    return first_of([key(str(cell)).removesuffix("string") for cell in cells], ALIASES)
