"""The words and signs that go with a number: its unit, or its scale. Nothing is converted."""

import re

# Each line is a unit's symbol, then its other spellings. Plurals are implied.
_SPELLINGS = """
    $ dollar usd buck | € euro eur | £ gbp | ¥ yen jpy 円 | 元 yuan cny | ₹ rupee inr | ¢ cent
    m meter metre 米 | km kilometer kilometre 公里 千米 | cm centimeter centimetre 厘米
    mm millimeter millimetre | nm nanometer nanometre | µm μm micrometer micron
    mi mile | yd yard | ft foot feet | inch inche
    g gram 克 | kg kilogram kilo 千克 公斤 | mg milligram | µg μg mcg microgram
    lb pound | oz ounce | ton | tonne
    L l liter litre | mL ml milliliter millilitre | gal gallon | cup | mol mole | mmol
    s sec second 秒 | ms millisecond | ns nanosecond | min minute 分钟 | h hr hour 小时
    day 天 | week | month | year yr | am a.m | pm p.m | BC BCE | AD CE
    mi/h mph | km/h kph kmh | ° degree deg | °C celsius | °F fahrenheit | K kelvin | rad radian
    N newton | kN | J joule | kJ | MJ | cal calorie | kcal | eV | keV | MeV | GeV
    W watt | mW | kW kilowatt | MW | GW | Wh | kWh | MWh | V volt | mV | kV | A amp ampere | mA | Ω ohm
    Hz hertz | kHz | MHz | GHz | Pa pascal | kPa | MPa | bar | atm | psi | dB | px
    bit | byte | kB KB | MB | GB | TB | KiB | MiB | GiB | Mb | Gb | kbps | Mbps | Gbps
"""
_SYMBOLS = {
    spelling: spellings[0]
    for spellings in map(str.split, re.split(r"[|\n]", _SPELLINGS.strip()))
    for spelling in spellings
}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
SCALES |= {"trillion": 10**12, "lakh": 10**5, "crore": 10**7, "万": 10**4, "亿": 10**8, "億": 10**8}
# Other languages' scale words stay in a key as words, because a Spanish billón is not a billion.
SCALE_WORD = re.compile(
    rf"(?:{'|'.join(SCALES)})s?|(?:m|b|tr)[iy]l+[ijyh]?(?:[oóõãa][nemor]|ão|oen)\w{{0,4}}|mil(?:l?[ea]|a?r?d)?"
    r"|mio|mrd|mln|mld|mds?|[mbt]n|lacs?|tausend|duizend|tys\w*|bin|ribu|juta|triệu|tỷ|nghìn"
    r"|тыс\w*|мл(?:н|рд)|(?:ми|мі|три)л\w*[оа][нр]\w*|[十百千万萬亿億兆백천만억조]+\w*|लाख|करोड़|हज़?ार|ألف|مليون|مليار",
    re.I,
)
CURRENCIES = "$€£¥₹"

# After a number, these only go on with the sentence.
_GRAMMAR = (
    r"th(?:an|at|e[mnyr]e?|is|ose)|w(?:ith|h[eio])\w*|will|were|would|have|from|into|after|before|each|every"
    r"|since|because|left|remain\w*|total|altogether|overall|today|only|during|until|about|again|given"
    r"|different|of|is|are|in|to|for|as|at|on"
)
# Nor do these name a thing that is counted: they change the number's value.
_NOT_COUNTED = re.compile(
    rf"{_GRAMMAR}|over|under|more|less|fewer|plus|minus|\w+(?:ed|ly)|factorial|halves|half|thirds?"
    r"|quarters?|\w+[fhnrx]ths?|sqrt|root|below|above|maybe|wrong|percent|\w+illions?"
)
_POWERS = {"square": "^2", "sq": "^2", "cubic": "^3"}
_POWERS |= {"2": "^2", "²": "^2", "3": "^3", "³": "^3"}
_TERM = re.compile(r"(?:(?P<prefix>square|sq|cubic)\.? )?(?P<word>\D+?)\.?(?:\^?(?P<exponent>[23²³]))?")
_TEMPERATURE = re.compile(r"^(?:degrees?|°) ?(?=[CF]|celsius|fahrenheit)(.)\w*")


def unit_of(words: str) -> str | None:
    """One spelling of a unit such as `km per hour`, or of a thing counted such as `eggs`."""
    words = _TEMPERATURE.sub(lambda found: f"°{found[1].upper()}", words)
    terms = [_term(term) for term in re.split(r" ?/ ?| per ", words)]
    return None if None in terms else "/".join(filter(None, terms))


def is_grammar(word: str) -> bool:
    """Whether a word after a number only goes on with the sentence."""
    return bool(re.fullmatch(_GRAMMAR, word))


def is_measure(unit: str) -> bool:
    """Whether a unit is a known one, and not a thing counted."""
    return all(term.partition("^")[0] in _SYMBOLS for term in unit.split("/"))


def _term(words: str) -> str | None:
    found = _TERM.fullmatch(words)
    if not found:
        return None
    word = found["word"]
    power = _POWERS.get(found["prefix"] or found["exponent"], "")
    singular = word.lower().removesuffix("s") if len(word) > 2 else word
    if symbol := _SYMBOLS.get(word) or _SYMBOLS.get(singular):
        return symbol + power
    is_counted = (
        len(word) > 3
        and word.replace("-", "").isalpha()
        and word.islower()
        and not (_NOT_COUNTED.fullmatch(word) or SCALE_WORD.fullmatch(word))
    )
    return singular + power if is_counted else None
