"""Each kind of difference, with what must and must not be taken for it."""

import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smd_jax.conflicts import moving, spelling
from smd_jax.conflicts.accounting import account
from smd_jax.conflicts.kinds import Conflict
from smd_jax.conflicts.records import Record, is_blank

DIFFERENT = {
    "number": [
        ("Owed -£75", "Owed £75"),
        ("Owed £-75", "Owed £75"),
        ("Owed ($75.00)", "Owed $75.00"),
        ("Owed 75-", "Owed 75"),
        ("The balance is (4208) today", "The balance is 4208 today"),
        ("Take .5 ml", "Take 5 ml"),
        ("Node 4.20", "Node 4.2"),
        ("Build 2.12.2", "Build 2.2.12"),
        ("Gateway 172.16.1.22", "Gateway 172.16.12.2"),
        ("Miete 2.000 Euro", "Miete 2 Euro"),
        ("Nehmen Sie täglich 2,125 mg", "Nehmen Sie täglich 2125 mg"),
        ("El peso es de 3,250 kg", "El peso es de 3250 kg"),
        ("Ada Lund, 1.200", "Ada Lund, 1200"),
        ("Ada Lund, 1.200", "Ada Lund, 1,200"),
        ("气温是-8度", "气温是8度"),
        ("잔고-70원", "잔고70원"),
        ("Balance:-70", "Balance:70"),
        ("Miete 7,90 Euro", "Miete 790 Euro"),
        ("Stock count 2031-03-04", "Stock count 2031-04-03"),
        ("Stock count 04 Feb 2031", "Stock count 04 Mar 2031"),
        ("Stock count 03/04/2031", "Stock count 3 April 2031"),
        ("Lights out at 10:02", "Lights out at 02:10"),
        ("Call at 6 am", "Call at 6 pm"),
        ("Scale 1/200", "Scale 1200"),
        ("Agent 007", "Agent 7"),
        ("Tolerance 1e-3", "Tolerance 1e3"),
        ("A tank of 5³ litres", "A tank of 53 litres"),
        ("The Salt Road", "The Salt Road III"),
        ("Two hundred and six guests", "Two hundred and sixty guests"),
    ],
    "symbol": [
        ("n >= 0", "n > 0"),
        ("The fee is <s>waived</s> due", "The fee is waived due"),
        ("You <DEL>must</DEL> sign", "You must sign"),
        ("You ~~must~~ sign", "You must sign"),
        ("if late:\n    warn()\n    stop()", "if late:\n    warn()\nstop()"),
        ("while (!done) wait();", "while (done) wait();"),
        ("y = x - 2", "y = x + 2"),
        ("(p + q) * r", "p + q * r"),
        ("Donor B+", "Donor B-"),
        ('log("7")', "log(7)"),
        ("See you soon :)", "See you soon :("),
        ("The wall is 6' high", "The wall's tall"),
        ("F# scales", "F scales"),
        ("A fee of €9", "A fee of £9"),
        ("Lovely hotel 😀", "Lovely hotel 😡"),
        ("No, quiero pagar", "No quiero pagar"),
        ("不，要退货", "不要退货"),
        ("No, refund", "No refund"),
        ("grep -i word", "grep -v word"),
    ],
    "unit": [("Dose 40 mg", "Dose 40 mcg"), ("Is it due in 3 days?", "Is it due in 3 weeks?")],
    "mark": [
        ("Read [the terms](/2030.html)", "Read [the terms](/2031.html)"),
        ("Odds of 7/2", "Odds of 7-2"),
        ("Ring +33 142 685 300", "Ring +34 142 685 300"),
    ],
    "address": [("cd ./tmp", "cd /tmp"), ("Write to al@example.org", "Write to ali@example.org")],
    "code": [
        ("Why is my <p> empty?", "Why is my <span> empty?"),
        ("6 Quay Road", "6C Quay Road"),
        ("Dose 40mg", "Dose 40mcg"),
        ("Vitamin A drops", "Vitamin drops"),
        ("Charles I of Anjou and Sicily", "Charles of Anjou and Sicily"),
    ],
    "name": [
        ("Ms Julia Denby", "Ms Julie Denby"),
        ("Flights to Slovakia", "Flights to Slovenia"),
        ("Grace Holt is in my class.", "Joy Holt is in my class."),
        ("Radio Sun", "Radio Sunday"),
        ("Radio WKRP", "Radio WKPR"),
        ("Water Board", "Water Agency"),
        ("Why do swifts sleep in the air?", "Retraction: Why do swifts sleep in the air?"),
        ("Have you met Edward?", "Have you met Edwards?"),
    ],
    "word": [
        ("Tramadol", "Trazodone"),
        ("Sodium chlorate", "Sodium chlorite"),
        ("Zinc sulfate", "Zinc sulfite"),
        ("Is it safe to take cefalotin?", "Is it safe to take cefaloram?"),
        ("We had the desert last.", "We had the dessert last."),
        ("The plaintiff must bear the costs.", "The witness must bear the costs."),
        ("Wir zahlen heute", "Wir zählen heute"),
        ("Con mèo của tôi", "Con méo của tôi"),
        ("Tiene treinta años", "Tiene treinta anos"),
        ("Cancelo la reserva", "Canceló la reserva"),
        ("Ik heb een fiets", "Ik heb geen fiets"),
        ("Dosya yükleniyor", "Dosya yüklenmiyor"),
        ("Невозможно.", "невозможность"),
        ("他会游泳", "他不会游泳"),
    ],
    "wording": [
        ("Anh ấy đến không?", "Anh ấy không đến."),
        ("Wil je melk of suiker", "Wil je melk suiker"),
        ("Wine vinegar", "Vinegar wine"),
        ("Rugby Union League Cup", "Rugby League Union Cup"),
        ("chip 2200 he dual core", "chip 2200 he core"),
        ("2030 world cup", "2030 world cup final"),
    ],
    "negation": [("It did arrive.", "It didn't arrive."), ("Tea with milk", "Tea without milk")],
    "opposite": [
        ("Please lock the gate.", "Please unlock the gate."),
        ("Is the water too hot?", "Is the water too cold?"),
    ],
    "grammar": [
        ("You need a map and a torch.", "You need a map or a torch."),
        ("The guest must leave by noon.", "The guest may leave by noon."),
        ("It is due within a week.", "It is due after a week."),
        ("Do all trains stop here?", "Do most trains stop here?"),
    ],
    "order": [
        ("B&Q stores", "Q&B stores"),
        ("Is tin heavier than lead?", "Is lead heavier than tin?"),
        ("The fox was bitten by the hen.", "The fox bitten the hen."),
        ("3 apples and 8 pears", "8 apples and 3 pears"),
        ("It ended 4-0", "It ended 0-4"),
        ("y = rows[2:]", "y = rows[:2]"),
        ("a < b", "b < a"),
        ("copy(source, target)", "copy(target, source)"),
    ],
    "case": [("Key qT7xR2", "Key Qt7Xr2")],
}
THE_SAME = [
    ("Owed £1,500.00", "owed £1500"),
    ("Ёлка стоит во дворе", "Елка стоит во дворе"),
    ("Phone: (020) 7946 0018", "Phone: 020 7946 0018"),
    ("You <del>must</del> sign", "You ~~must~~ sign"),
    ("if late:\n    warn()\nstop()", "  if late:\n\twarn()\n  stop()"),
    ("Die Miete beträgt 1.200 Euro", "Die Miete beträgt 1200 Euro"),
    ("Le prix est de 2,5 euros", "Le prix est de 2,50 euros"),
    ("价格是1,200元", "价格是1200元"),
    ("Julia Denby, 1,200", "Julia Denby, 1200"),
    ("Wo ist das Mädchen", "Wo ist das Madchen"),
    ("No, I want tea", "No I want tea"),
    ("Miete 1.200,50 €", "Miete 1200,5 €"),
    ("Stock count 2031-03-24", "Stock count March 24th, 2031"),
    ("Stock count 24/03/2031", "Stock count 24 Mar 2031"),
    ("Call at 6.30 pm", "Call at 18:30"),
    ("Ring +1 (202) 555-0178", "Ring 202.555.0178"),
    ("Ring 0113 496 0001", "Ring 01134960001"),
    ("Two hundred and six guests", "206 guests"),
    ("Atlas, vol. IV, 3rd ed.", "Atlas, volume 4, third edition"),
    ("Charles V", "Charles 5"),
    ("n>=k+1", "n >= k + 1"),
    ("See http://www.example.org/a/", "See https://EXAMPLE.org/a"),
    ("<p>Fish &amp; <b>chips</b></p>", "Fish and chips"),
    ("Read [the terms](/terms) **first**", "Read the terms first"),
    ("No. 6 Quay Rd", "6 Quay Road"),
    ("Unit 2, 14 Quay Road", "14 Quay Road, Unit 2"),
    ("Denby, Julia A.", "Julia A. Denby"),
    ("St Anne's Assoc.", "Saint Annes Association"),
    ("Is the WHO in Geneva?", "Is the World Health Organization in Geneva?"),
    ("Mixer HB-220, 1.5kg", "mixer hb220 1.50 kg"),
    ("Flavour catalogue", "Flavor catalog"),
    ("Günther Weiß, Århus", "Guenther Weiss, Aarhus"),
    ("Phở bò Hà Nội", "Pho bo Ha Noi"),
    ("Where is my invioce?", "Where is my invoice?"),
    ("Julia Thornquist", "Julia Thronquist"),
    ("Ring +44 113 496 0001", "Ring 0113 496 0001"),
    ("z=3w+w-2/q", "z = 3w + w - 2 / q"),
    ("Ada Lund feat. Rex Voll", "Ada Lund featuring Rex Voll"),
    ("Miete 1 200 Euro", "Miete 1200 Euro"),
    ("Unable to print", "Cannot print"),
    ("Gartenstr. 8", "Gartenstraße 8"),
    ("log('a')", 'log("a")'),
    ("I can't sign in", "I cannot sign in"),
    ("How do I mend a tap?", "What is the best way to fix my taps?"),
    ("The hen bit the fox.", "The fox was bit by the hen."),
    ("Is it tin or lead?", "Is it lead or tin?"),
]


@pytest.mark.parametrize(
    ("kind", "pair"), [(kind, pair) for kind, pairs in DIFFERENT.items() for pair in pairs]
)
def test_a_difference_is_found_and_named(kind, pair):
    for texts in pair, pair[::-1]:
        assert kind in [conflict.kind for conflict in account(*texts).conflicts]


@pytest.mark.parametrize("pair", THE_SAME)
def test_another_way_to_write_it_is_no_conflict(pair):
    assert account(*pair).conflicts == account(*pair[::-1]).conflicts == []


def test_a_conflict_quotes_both_texts():
    found = account("Mix by Ada Lund, 12 min", "Mix by Rex Voll, 14 min").conflicts
    assert found == [Conflict("number", "12", "14"), Conflict("name", "Ada Lund", "Rex Voll")]


def test_a_field_is_compared_with_its_own_column():
    paid, owed = Record(["Ada", "90", ""]), Record(["Ada", "N/A", "90"])
    assert str(paid) == str(owed) and len({paid, owed, pickle.loads(pickle.dumps(paid))}) == 2
    assert account(paid, owed).conflicts == [("field", "90", "", 1), ("field", "", "90", 2)]
    assert not account(paid, Record(["ADA", "90.00", "null"])).conflicts


def test_a_field_has_the_language_of_its_record():
    for name, apart in [("Zucker und Mehl", True), ("Sugar and flour", False)]:
        found = account(Record([name, "2,250 kg"]), Record([name, "2250 kg"]))
        assert bool(found.conflicts) == apart


def test_only_a_placeholder_is_blank():
    assert all(map(is_blank, ["", " ", "n/a", "#N/A", "NULL", "NaT", "nan", "<NA>", "-", "—"]))
    assert not any(map(is_blank, ["Nat", "Nan", "none of them", "-1", "+", "0"]))


def test_a_change_in_a_long_text_goes_to_the_model_with_the_words_around_it():
    text = (
        "When the work is done we will {} the old boards, sweep the floor and then lock the shed."
    )
    found = account(text.format("burn"), text.format("keep"))
    assert not found.conflicts
    assert found.passages == [Conflict("passage", "we will burn the old", "we will keep the old")]


@pytest.mark.parametrize(
    ("one", "other", "kind"), [("lender", "guest", "word"), ("Ada", "Rex", "name")]
)
def test_a_swap_is_found_among_repeats_and_other_changes(one, other, kind):
    text = (
        "The {} is that {} signs the form and then takes the key to the desk in the hall. After a "
    )
    text += "week, {} pays for the room, and it is {} who must then clean it and lock the {}."
    first = text.format("agreement", one, one, other, "door")
    for parties in (other, one, other), (other, one, one):
        found = account(first, text.format("agreemnet", *parties, "doors")).conflicts
        assert found[0] == Conflict(kind, one, other)


def test_other_languages_are_left_only_to_a_model_that_reads_them():
    pair = "Ich möchte das Auto kaufen", "Ich will das Auto kaufen"
    assert account(*pair).conflicts and not account(*pair, True).conflicts
    assert account("Ich habe ein Auto", "Ich habe kein Auto", True).conflicts


PARTS = [x for pair in [*THE_SAME, *sum(DIFFERENT.values(), [])] for x in " ".join(pair).split()]  # noqa: RUF017
TEXTS = st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=18).map(" ".join)


@given(TEXTS, TEXTS, st.randoms())
def test_any_two_texts_get_an_account(left, right, draw):
    shuffled = " ".join(draw.sample(left.split(), len(left.split())))
    for other in right, shuffled, shuffled + right, left.upper():
        found = account(left, other)
        assert found.conflicts or not found.stuck
    assert not account(left, " ".join(left.split())).conflicts


@given(TEXTS, st.integers(0, 10**9), st.integers(0, 10**9))
def test_another_number_is_always_a_conflict(text, first, second):
    found = account(f"Batch {first} of {text}", f"Batch {second} of {text}")
    assert bool(found.conflicts) == (first != second)


@given(TEXTS, TEXTS)
def test_the_openings_of_words_rule_out_no_partner(left, right):
    quick = account(left, right, True)
    with pytest.MonkeyPatch.context() as patch:
        for module in moving, spelling:
            patch.setattr(module, "opening", lambda _: spelling.Opening("", "", 1))
        assert account(left, right, True) == quick


def test_the_work_grows_as_the_texts_do(monkeypatch):
    draw, tries = random.Random(0), []
    monkeypatch.setattr(moving, "spelt_alike", lambda *_: tries.append(1))
    texts = [" ".join("".join(draw.choices("bdfgk", k=9)) for _ in range(2000)) for _ in "ab"]
    assert account(*texts).stuck > 3900 and len(tries) <= 50 * 2000
