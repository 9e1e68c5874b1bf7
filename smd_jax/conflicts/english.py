"""The words of English grammar, by what they do."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = words("no not never without nor neither none nothing nobody nowhere non")
ARTICLES = words("the a an")
FILLERS = ARTICLES | words("of and 's")  # A title or a name is the same without them.
AUXILIARIES = words(
    "is are was were be been do does did has have had will would can could shall should might must"
)
# Names and titles seldom have these.
OF_SENTENCES = AUXILIARIES | words(
    """am what when where which who why how i you he she it we they me him her us them my your his
    our their this that these those there please"""
)
FUNCTION_WORDS = FILLERS | OF_SENTENCES
FUNCTION_WORDS |= words("to in on at by for with from into as or but so if its about some any 'd")
OF_GRAMMAR = FUNCTION_WORDS | NEGATIONS
NEGATING_PREFIXES = words("un in im il ir dis de non anti mis")

_DENIED = words("do does did is are was were has have had would could should")
# What a contraction stands for, whether or not it has its apostrophe.
CONTRACTIONS = {f"{verb}nt": (verb, "not") for verb in _DENIED}
CONTRACTIONS |= {"cant": ("can", "not"), "cannot": ("can", "not"), "wont": ("will", "not")}
CONTRACTIONS |= {"unable": ("can", "not")}
SHORTENED = {"'re": "are", "'m": "am", "'ve": "have", "'ll": "will", "&": "and"}
SHORTENED |= {"ca": "can", "wo": "will", "sha": "shall"}  # Before "n't".


def _senses(text: str) -> dict[str, int]:
    """Bars part the senses, and the words of one sense may stand for each other."""
    return {word: number for number, some in enumerate(text.split("|")) for word in some.split()}


# Small words that decide what is claimed, and that a model hardly tells apart.
_DECISIVE = """and | or | but | if | unless | until till | before | after | all every each | most
    | many | few | both | either | only | also | always | usually often | sometimes | rarely seldom
    | probably | possibly perhaps maybe | certainly definitely"""
IN_QUESTIONS = _senses(_DECISIVE)
# "How do I" asks the same as "How can you", but "I do" does not state the same as "You can".
IN_STATEMENTS = _senses(
    f"""{_DECISIVE} | some any | must | shall | should | will | would | can could | may might
    | am is are | was were | has have | had | do does | did | because since | when | while
    | although | to into onto | from | in on at | of for about | by | with | within | during
    | between | against | per | except | over above | under below | through via | i me my
    | we us our | you your | he him his | she her | they them their"""
)


_STOPS = frozenset(".。।")
_ASKING = AUXILIARIES | words("what which who whom whose when where why how am may")


def asks_and_states(left: str, right: str) -> bool:
    """Whether one ends as a question and the other as a statement, and only that mark says so."""
    ends = left.rstrip()[-1:], right.rstrip()[-1:]
    if {"?", "？", "؟"}.isdisjoint(ends) or _STOPS.isdisjoint(ends):
        return False
    return (left, right)[ends[1] in _STOPS].lower().split()[0].removesuffix("'s") not in _ASKING
