"""Short records, such as fill a column of a table, each written in two ways.

The open text has few addresses, doses, dates or order numbers. The forms of a set in
`lists/records.txt` say the same, and a field stands for one thing in all of them.
"""

import calendar
import random
import string
from collections.abc import Callable, Sequence

from smd_jax.pretraining.replacing import read_sets

_CHOICES = {
    "title": "Doctor|Professor|Mr|Mrs|Ms",
    "street": "Street|Avenue|Road|Boulevard|Drive|Lane|Square|Court|Place",
    "company": "Limited|Incorporated|Corporation|Company|Brothers|International",
    "colour": "red|blue|green|black|white|grey|silver|pink|brown",
    "size": "small|medium|large|extra large|size S|size M|size L|size XL|XXL|size 10|size 42",
    "edition": "Pro|Max|Mini|Plus|Lite|Ultra",
    "wearer": "men|women|kids",
    "often": "daily|twice daily|once a day|every 8 hours|weekly|before meals",
    "state": "failed|passed|approved|denied|started|enabled|disabled|closed|added|removed",
    "roman": "II|III|IV|VI|VII|VIII|XIV|2|3",
    "verb": "followed|called|replaced|hired|chased|attacked|invited|acquired|defeated|blocked",
    "switch": "on|off|up|down",
    "day": "|".join(calendar.day_name),
    "file": "pdf|csv|txt|jpg|png|docx",
}
_UNITS = "mg|g|kg|oz|lb|ml|l|mm|cm|m|ft|inch|GB|MB|TB|W|V|mAh|GHz|hours"


class Records:
    """`names`, `things` and `adjectives` are words to fill the fields with."""

    def __init__(
        self,
        names: Sequence[str],
        things: Sequence[str],
        adjectives: Sequence[str],
        rng: random.Random,
    ) -> None:
        self._rng, self._forms = rng, read_sets("records")
        self._words = dict.fromkeys(["first", "last", "city", "brand"], names)
        self._words |= {"thing": things, "other": things, "adjective": adjectives}
        self._words |= {name: words.split("|") for name, words in _CHOICES.items()}
        self._made: dict[str, Callable[[], list[str]]] = {
            "small": lambda: [str(rng.randint(1, 24))],
            "number": lambda: [self._digits(rng.randint(2, 6))],
            "zip": lambda: [self._digits(5)],
            "version": lambda: [
                ".".join(str(rng.randint(0, 12)) for _ in range(rng.randint(2, 3)))
            ],
            "id": lambda: [
                "".join(rng.choices(string.ascii_letters + "123", k=rng.randint(5, 11)))
            ],
            "amount": lambda: self._amount(_UNITS),
            "dose": lambda: self._amount("mg|mg|mcg|g|ml"),
            "price": lambda: [rng.choice("$€£") + rng.choice(self._amounts())],
            "score": lambda: [f"{rng.randint(0, 5)}-{rng.randint(0, 5)}"],
            "digits_date": lambda: [
                f"{rng.randint(1, 12):02}/{rng.randint(1, 12):02}/{rng.randint(1990, 2030)}"
            ],
            "code": self._code,
            "phone": self._phone,
            "date": self._date,
            "time": self._time,
        }

    def pair(self, field_differs: bool = False) -> tuple[str, str]:
        """One record in two forms or, if a `field_differs`, two records that are much alike."""
        rng, forms = self._rng, self._rng.choice(self._forms)
        names = sorted({name for _, name, _, _ in string.Formatter().parse(forms[0]) if name})
        fields = {name: self._field(name) for name in names}
        left = rng.choice(forms).format_map({name: rng.choice(x) for name, x in fields.items()})
        if field_differs:
            name = rng.choice(names)
            old = fields[name]
            for _ in range(20):
                fields[name] = self._field(name)
                if fields[name] != old:
                    break
        return left, rng.choice(forms).format_map(
            {name: rng.choice(x) for name, x in fields.items()}
        )

    def _field(self, name: str) -> list[str]:
        """The ways to write one value. Words that come early in their list are drawn more often."""
        if name in self._made:
            return self._made[name]()
        words = self._words[name]
        return [words[int(len(words) * self._rng.random() ** (1 if name in _CHOICES else 2))]]

    def _digits(self, count: int) -> str:
        return str(self._rng.randrange(10 ** (count - 1), 10**count))

    def _amounts(self) -> list[str]:
        digits, zeros = self._digits(self._rng.randint(1, 2)), "0" * self._rng.randint(0, 3)
        return [digits + zeros, digits + zeros, f"{digits}.{self._rng.choice(['5', '99', '25'])}"]

    def _amount(self, units: str) -> list[str]:
        amount, unit = self._rng.choice(self._amounts()), self._rng.choice(units.split("|"))
        return [amount + unit, f"{amount} {unit}"]

    def _code(self) -> list[str]:
        rng = self._rng
        letters = ["".join(rng.choices(string.ascii_uppercase, k=rng.randint(1, 3))) for _ in "ab"]
        parts = [letters[0], self._digits(rng.randint(1, 5)), letters[1]][: rng.randint(2, 3)]
        return [
            "".join(parts),
            "-".join(parts),
            f"{parts[0]}-{''.join(parts[1:])}",
            " ".join(parts),
        ]

    def _phone(self) -> list[str]:
        parts = self._digits(3), self._digits(3), self._digits(4)
        forms = ["({}) {}-{}", "{}-{}-{}", "{} {} {}", "{}{}{}", "{}.{}.{}"]
        return [form.format(*parts) for form in forms]

    def _date(self) -> list[str]:
        year, month, day = (self._rng.randint(*x) for x in [(1950, 2030), (1, 12), (1, 28)])
        name = calendar.month_name[month]
        nth = {1: "st", 2: "nd", 3: "rd"}.get(day % 20 if day < 24 else 0, "th")
        forms = [f"{day} {name} {year}", f"{name} {day}, {year}", f"{name[:3]} {day}{nth}, {year}"]
        return [
            *forms,
            f"{year}-{month:02}-{day:02}",
            f"{year}/{month}/{day}",
            f"{day:02}-{name[:3]}-{year}",
        ]

    def _time(self) -> list[str]:
        hour, half = self._rng.randint(1, 11), self._rng.choice(["am", "pm"])
        minute = self._rng.choice(["00", "00", "15", "30", "45"])
        forms = [
            f"{hour}:{minute} {half}",
            f"{hour}:{minute}{half}",
            f"{hour}:{minute} {half[0]}.m.",
        ]
        return forms + [f"{hour}{half}"] * (minute == "00")
