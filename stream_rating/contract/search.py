"""How a search compares names: without regard to case, accents, quotes or spaces."""

import re
import unicodedata

_IGNORED = re.compile("[\\s\u0300-\u036f\"'`\u00ab\u00bb\u02bc\u2018-\u201f]+")
_WITH_A_STROKE = str.maketrans("øłđı", "oldi")  # which Unicode does not take apart


def folded(text: str) -> str:
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return plain if plain.isascii() else plain.translate(_WITH_A_STROKE)
