"""What the name of a column or a table says that it holds."""

import re
from functools import lru_cache

_KEY_WORDS = {"id", "key", "uuid", "guid", "pk", "fk", "sku", "upc"}
_CODES = re.compile(r"no|nr|num|number|code|zip")
_THINGS = re.compile(
    r"(card|account|user|customer|client|member|patient|shop|store|merchant|seller|vendor|supplier|"
    r"device|terminal|phone|addr|address|zip|zipcode|postcode|item|product|dept|station|driver|"
    r"sender|receiver|source|target|player|team|ip|app|channel)(id)?\d?"
)
_OF_TIME = {
    *("date", "time", "timestamp", "datetime", "ts", "at", "on", "day", "dt", "when", "utc"),
    *("epoch", "unixtime", "jd", "julian"),
}
_OF_PERIODS = {"year", "yr", "season", "quarter", "month", "week", "period", "yyyymm"}
_STEPS = {"time", "timestamp", "ts", "t", "day", "step", "period", "week", "year", "season"}
_BEGINNINGS = {"created", "creation", "create", "start", "signup", "joined", "registered", "opened"}
# These say something about a row, and not when it came.
_OTHER_DATES = re.compile(
    r".*birth.*|(dob|born|end|ended|due|until|last|latest|next|estimated|"
    r"(last)?(expir|updat|modif|chang|edit|clos|cancel|delet|churn)\w*)(date|time)?"
)
_CHANGES = re.compile(r"(last)?(updat|modif|chang|edit)\w*")
_VERDICTS = re.compile(
    r"(report|label|confirm|resolv|resolution|review|verif|flag|known|chargeback|disput|decid|"
    r"decision|investigat|detect|outcome|settl|clos|audit)\w*"
)
_PLANS = re.compile(r"due|until|next|(estimat|expect|plann|schedul|promis|expir|deadline|renew)\w*")
_JOININGS = re.compile(r"sign\w*|join\w*|regist\w*|opened|since|issued")
_ENDS = re.compile(r"end|ends|to|until|through|thru")
# These are further events in a row's life, and the row itself is known before them.
_SEQUELS = re.compile(
    r"(ship|deliver|dispatch|fulfil|pa[iy]|approv|accept|answer|repl|respon|complet|finish|resol|"
    r"return|refund|arriv|depart|check|settl|confirm|verif|activ|open|read|seen|click|redeem|"
    r"discharg|first|valid|effect|matur|limit|lock|own)\w*"
)
_RECORDINGS = re.compile(
    r"(record|insert|enter|entry|load|ingest|logg|import|receiv|report|publish|post|book|sync|"
    r"creat|writ|process|availab|known|filed|submit)\w*"
)


def words_of(name: str) -> list[str]:
    """Return the words of a name such as `driverId` or `order_items`, in the singular."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    # Both numbers are cut alike, so that "movie" and "movies" meet, if only in "movy".
    ending = r"(?<=..[^su])s$|(?<=ss|ch|sh|us)es?$|(?<=x)es$"
    return [re.sub(ending, "", re.sub("ies?$", "y", word)) for word in words]


def has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_of(name)))


@lru_cache(4096)
def is_key_name(name: str) -> bool:
    return bool(set(words_of(name)[-1:]) & _KEY_WORDS)


def is_period_key(name: str) -> bool:
    """Return whether a name such as `yearID` or `date_key` is a time's, and not a thing's."""
    words = words_of(name)
    return is_key_name(name) and bool(words[1:]) and set(words[:-1]) <= {"year", "season", "date"}


def is_code_name(name: str) -> bool:
    """Return whether whole numbers under this name would name things, and not measure them."""
    words, is_count = words_of(name), name.lower().endswith("s") and not name.lower().endswith("ss")
    is_thing = len(words) == 1 and bool(_THINGS.fullmatch(words[0])) and not is_count
    return is_thing or bool(words[1:] and _CODES.fullmatch(words[-1]))


@lru_cache(4096)
def stem(name: str) -> str:
    """Reduce `customer_id`, `CustomerID` and `customers` to one word."""
    words = words_of(name)
    return "".join(words[:-1] if is_key_name(name) else words)


def is_row_number_name(name: str) -> bool:
    """Return whether this is what pandas, R or Spark call a column of row numbers."""
    return bool(
        re.fullmatch(r"column_1|rownames|Unnamed: 0(\.\d)?|X|\.\.\.1|_c0|level_0|index", name)
    )


def is_time_name(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & (_OF_TIME | _OF_PERIODS | _BEGINNINGS)) or has_word(name, _CHANGES)


def subject_words(name: str) -> set[str]:
    """Return what a time is the time of, as "highpoint" for `highpoint_date`."""
    return set(words_of(name)) - _OF_TIME


def is_step_name(name: str) -> bool:
    """Return whether plain numbers under this name are times."""
    words = set(words_of(stem(name) if is_key_name(name) else name))
    is_length = bool(re.search(r"(?i)(time|day|step|period|week|year|season)s(?![a-z])", name))
    return bool(words) and words <= _STEPS and not is_length


def is_main_time_name(name: str) -> bool:
    """Return whether the name says only "time", or that something began."""
    words = set(words_of(name))
    return words <= _OF_TIME or bool(words & _BEGINNINGS)


def is_joining_name(name: str) -> bool:
    """Return whether a date is named like the day on which someone joined."""
    return has_word(name, _JOININGS)


def is_end_name(name: str) -> bool:
    return has_word(name, _ENDS)


def is_sequel_name(name: str) -> bool:
    """Return whether a date is named like something that later happens to its row."""
    return has_word(name, _SEQUELS) or is_other_date_name(name) or is_plan_name(name)


def is_other_date_name(name: str) -> bool:
    """Return whether a date is named like a birth, an end or an update."""
    return has_word(name, _OTHER_DATES)


def is_update_name(name: str) -> bool:
    return has_word(name, _CHANGES)


def is_plan_name(name: str) -> bool:
    """Return whether a date is named like one that is set ahead of time."""
    return has_word(name, _PLANS)


def is_label_time_name(name: str) -> bool:
    """Return whether a date is named like the time at which a label became known."""
    return has_word(name, _VERDICTS)


def is_recording_name(name: str) -> bool:
    """Return whether a date is named like the time at which its row was written down."""
    return has_word(name, _RECORDINGS) and not is_other_date_name(name)
