"""What the words of a header suggest."""

import re


def ranked(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


RELATION_WORDS = ("relation", "predicate", "property", "attribute")
KEYS = vocabulary(
    "id key uri iri identifier uuid guid pk oid uid uniqueid recordid recid rowid entityid "
    "nodeid primarykey"
)
"""A key, and nothing that describes the entity."""
CODES = vocabulary("code sku isbn issn ean upc gtin doi orcid accession url")
"""May be the key, in the first column, and may be the same in another source."""
SERIALS = vocabulary("number no nr num nummer ref entity node")
"""May be the key, in the first column."""
KEY_ENDINGS = vocabulary("id ids key uri iri identifier uuid guid oid fk")
WHOLE_NAMES = ("name", "fullname", "preflabel", "displayname", "nom", "nombre", "nome", "naam")
LOOSE_NAMES = ("label", "title", "titel", "titre")
"""These may also be a class's label, or `Mrs`."""
NAME_PARTS = (
    vocabulary("firstname givenname givennames forename first given fname namefirst vorname"),
    vocabulary("middlename middlenames middle namemiddle"),
    vocabulary("lastname familyname surname secondname last family lname namelast nachname"),
)
CLASSES = vocabulary("type class entitytype rdftype")
PEOPLE = vocabulary("person employee staff user member contact customer")
KIN_OF_THINGS = vocabulary("parent cites predecessor successor broader")
KIN = KIN_OF_THINGS | vocabulary(
    "manager boss supervisor superior reportsto spouse partner father mother sibling friend mentor "
    "knows likes follows referredby referrer"
)
"""Another row of the same table."""
QUANTITIES = vocabulary(
    "age year month day week count number no nr num n rank ranking order position score "
    "points rating total amount quantity qty size price percent percentage level index "
    "children"
)
REMARKS = vocabulary(
    "note notes comment comments remark remarks source sources provenance origin author "
    "reviewer annotator method tool date time timestamp created updated modified evidence "
    "reference"
)
"""About a row itself, and not about what the row describes."""
_COMMON = vocabulary(
    "description address street city town country state postcode zip email phone born dob "
    "birthdate gender sex brand category status company price age"
)
_HEADER_WORDS = frozenset().union(
    KEYS, CODES, WHOLE_NAMES, LOOSE_NAMES, *NAME_PARTS, _COMMON, ["nr"]
)
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__")


def squeezed(name: str) -> str:
    """Lower case, with nothing but letters and digits."""
    return re.sub(r"[\W_]", "", name.lower())


def words(name: str) -> list[str]:
    """`customer` and `id` for `customer_id`, `Customer ID` and `customerId`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower())


def stem(name: str) -> str:
    """`subject` for `Subject ID` and `subject_uri`."""
    return re.sub(r"(?:(?<=...)|(?<=^to))(id|uri|iri)$", "", squeezed(name))


def is_key_word(name: str) -> bool:
    """Whether a column is called as a key is, be it its own table's or another's."""
    if "://" in name:
        return False
    return squeezed(name) in KEYS or not KEY_ENDINGS.isdisjoint(words(name)[-1:])


def is_header_word(cell: str) -> bool:
    return squeezed(cell) in _HEADER_WORDS or is_key_word(cell)


def is_unnamed(name: str) -> bool:
    """Whether a column has no name of its own, as the index of a frame that was saved has not."""
    return not name or _UNNAMED.fullmatch(name) is not None


def singular(word: str) -> set[str]:
    """What the word may be the plural of, and itself."""
    endings = {"s": "", "es": "", "ies": "y", "people": "person", "children": "child", "men": "man"}
    return {word} | {word[: -len(end)] + new for end, new in endings.items() if word.endswith(end)}
