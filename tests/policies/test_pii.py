import json
import random
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from policies.pii.detector import CONTACT_TYPES, PiiDetector
from policies.redaction import redact, redact_json
from tests.support.processes import ROOT
from tests.support.programs import installed
from tests.support.world import public_data

DETECTOR = PiiDetector()
STRUCTURAL = {"CREDIT_CARD", "US_SSN", "IBAN_CODE", "IP_ADDRESS", "EMAIL_ADDRESS"}


def clean(text):
    result = redact(text, DETECTOR.find(text))
    assert DETECTOR.find(result) == []
    return result


def digits(rng, count):
    return "".join(rng.choices("0123456789", k=count))


def luhn_number(rng, prefix, length):
    body = prefix + digits(rng, length - len(prefix) - 1)
    total = sum(sum(divmod(int(d) * (2 - i % 2), 10)) for i, d in enumerate(reversed(body)))
    return body + str(-total % 10)


def in_fours(number, gap=" "):
    return gap.join(number[start : start + 4] for start in range(0, len(number), 4))


CARD_RANGES = {
    "Visa": (["4"], [13, 16, 19]),
    "Mastercard": (["51", "55", "2221", "23", "2720"], [16]),
    "Amex": (["34", "37"], [15]),
    "Diners": (["300", "305", "3095", "36", "38", "39"], [14, 16, 19]),
    "JCB": (["3528", "3589"], [16, 19]),
    "old JCB and UATP": (["1800", "2131", "1220"], [15]),
    "UnionPay": (["62", "81"], [16, 17, 18, 19]),
    "Discover": (["6011", "644", "65"], [16, 19]),
    "Maestro": (["5018", "56", "5893", "6304", "6759"], range(12, 20)),
    "Mir": (["2200", "2204"], [16, 19]),
    "RuPay": (["60", "508", "81", "82", "353"], [16]),
    "Troy, Humo, Uzcard": (["9792", "9860", "8600"], [16]),
}


@pytest.mark.parametrize("scheme", CARD_RANGES)
def test_every_card_range_goes(scheme):
    rng, (prefixes, lengths) = random.Random(scheme), CARD_RANGES[scheme]
    for number in [luhn_number(rng, p, n) for p in prefixes for n in lengths for _ in range(10)]:
        forms = [number, in_fours(number), in_fours(number, "-")]
        if len(number) in (14, 15):
            forms.append(f"{number[:4]} {number[4:10]} {number[10:]}")
        for form in forms:
            assert clean(f"Use {form}.") == "Use <CREDIT_CARD>."


ANYWHERE = [
    ("CREDIT_CARD", "4111 1111 1111 1111"),
    ("CREDIT_CARD", "2223003122003222"),
    ("US_SSN", "536-22-1987"),
    ("US_SSN", "123-45-6789"),
    ("US_SSN", "536 22 1987"),
    ("IBAN_CODE", "DE89 3704 0044 0532 0130 00"),
    ("IBAN_CODE", "gb82west12345698765432"),
    ("IBAN_CODE", "fr14 2004 1010 0505 0001 3m02 606"),
    ("IBAN_CODE", "RU03 0445 2522 5408 1781 0538 0913 1041 9"),
    ("IBAN_CODE", "SV62CENR00000000000000700025"),
    ("IBAN_CODE", "NO9386011117947"),
    ("IBAN_CODE", "BE68-5390-0754-7034"),
    ("IBAN_CODE", "UA213223130000026007233566001"),
    ("IBAN_CODE", "EG380019000500000000263180002"),
    ("IBAN_CODE", "LC55HEMM000100010012001200023015"),
    ("IP_ADDRESS", "203.0.113.7"),
    ("IP_ADDRESS", "192.168.001.010"),
    ("IP_ADDRESS", "2001:db8:85a3:0:0:8a2e:370:7334"),
    ("IP_ADDRESS", "2001:DB8::1"),
    ("IP_ADDRESS", "fe80::"),
    ("IP_ADDRESS", "::ffff:203.0.113.7"),
    ("EMAIL_ADDRESS", "jo.o'neil+bank@mail.example.co.uk"),
    ("EMAIL_ADDRESS", "jörg@bücher.de"),
    ("EMAIL_ADDRESS", "иван@пример.рф"),
    ("EMAIL_ADDRESS", "JO@BANK.INTERNAL"),
    ("EMAIL_ADDRESS", "jo@163.com"),
    *(
        ("PHONE_NUMBER", number)
        for number in (
            *("(212) 555-0142", "212-555-0142", "212.555.0142", "1-800-555-0142 ext. 12"),
            *("+1 (212) 555-0142", "+12125550142", "+44 (0)20 7946 0958", "(+49) 30 901820"),
            *("+91 98765 43210", "+33 6 12 34 56 78", "0044 20 7946 0958", "020 7946 0958"),
            *("07700 900123", "06 12 34 56 78", "030/12345678", "0412 345 678", "090-1234-5678"),
            *("(11) 91234-5678", "98765 43210", "138 0013 8000", "079 123 45 67"),
        )
    ),
]


@pytest.mark.parametrize(("name", "value"), ANYWHERE)
def test_a_value_goes_wherever_it_stands(name, value):
    for frame in (
        *("§", "It is §.", "(§)", "'§'", "§, §", "§\n§", "a,1,§,2", "x=§&y=1", "这是§。"),
        *("- § and more", "note:§", "_§_ ", "2024-03-01 12:00:00 § 12:30", "word\u200b§"),
        '{"a": "x\\n§\\ty"}',
        '{"a": "\\u201c§\\u201d"}',
    ):
        if "@" in value and frame[0] in "_w":
            continue  # these would be part of the address
        assert clean(frame.replace("§", value)) == frame.replace("§", f"<{name}>")


@pytest.mark.parametrize(("name", "value"), ANYWHERE)
def test_a_value_goes_however_it_was_typed(name, value):
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    arabic = {ord("0") + digit: 0x660 + digit for digit in range(10)}
    for form in (
        value.translate(wide),
        value.translate(arabic),
        value.replace(" ", "\u00a0").replace("-", "\u2011"),
        value.replace(" ", "\u202f").replace("-", "\u2013"),
        "\u200b".join(value),
        f"{value[:3]}\u00ad{value[3:]}",
    ):
        assert clean(f"See {form} now") == f"See <{name}> now"
        assert json.loads(clean(json.dumps([form]))) == [f"<{name}>"]


@pytest.mark.parametrize(
    ("frame", "value", "name"),
    [
        ("§ 12/27 123", "4111 1111 1111 1111", "CREDIT_CARD"),
        ("§/12/27", "4111111111111111", "CREDIT_CARD"),
        ("§-12-27", "4111111111111111", "CREDIT_CARD"),
        ("1.§", "4111 1111 1111 1111", "CREDIT_CARD"),
        ("order 12345 §", "4111 1111 1111 1111", "CREDIT_CARD"),
        ("Use this card for my order: §", "4111 1111 1111 1111", "CREDIT_CARD"),
        ("I placed an order. § is what I used", "4111111111111111", "CREDIT_CARD"),
        ("The card for this order is §", "4111111111111111", "CREDIT_CARD"),
        ("§", "4111   1111   1111   1111", "CREDIT_CARD"),
        ('{"ssn": ["§", "§"]}', "536221987", "US_SSN"),
        ("The SSN for Jo Smith is §", "536221987", "US_SSN"),
        ("DE89370400440532013001 §", "GB82 WEST 1234 5698 7654 32", "IBAN_CODE"),
        ("server==§", "10.0.0.1", "IP_ADDRESS"),
        ("http://example.com:8080?user=§", "jo@example.com", "EMAIL_ADDRESS"),
        ("Write to §", '"jo smith"@example.com', "EMAIL_ADDRESS"),
        ("%B§?", "4111111111111111^DOE/JOHN^2812101", "CREDIT_CARD"),
        (";§?", "4111111111111111=28121010000", "CREDIT_CARD"),
        ('{"card":{"id":"§"}}', "4111111111111111", "CREDIT_CARD"),
        ('{"cards": [{"brand": "x",\n    "id": "§"}]}', "4111111111111111", "CREDIT_CARD"),
        ("name,ssn\nBob,§", "536221987", "US_SSN"),
        ("name, SSN, staff\nBob, §, 536221988\nAl, §, 536221989", "536221987", "US_SSN"),
        ('{"a": 1, "csv": "name,ssn\\nBob,§", "b": 2}', "536221987", "US_SSN"),
        ("| name | phone |\n|--|--|\n| Bob | § |", "2125550142", "PHONE_NUMBER"),
        ('{"name": "ssn", "value": "§"}', "536221987", "US_SSN"),
        ("Oracle §", "10.0.0.5", "IP_ADDRESS"),
        ("Login from Chrome §", "81.2.69.142", "IP_ADDRESS"),
        ("card_id=§", "4111111111111111", "CREDIT_CARD"),
        ("VISA-§", "4111111111111111", "CREDIT_CARD"),
        ("card§exp", "4111111111111111", "CREDIT_CARD"),
        ("just in case §", "4111111111111111", "CREDIT_CARD"),
        ("card §", "41 11 11 11 11 11 11 11", "CREDIT_CARD"),
        ("§", "4111 1111\n1111 1111", "CREDIT_CARD"),
        ("§.0", "4111111111111111", "CREDIT_CARD"),
        ("My social security number is §", "536221987", "US_SSN"),
        ("<SSN>§</SSN>", "536221987", "US_SSN"),
        ("§ 536221987", "536-22-1987", "US_SSN"),
        ("§ 5550142", "+1 212 555 0142", "PHONE_NUMBER"),
        ("SSN#§", "536221987", "US_SSN"),
        ("employee id §", "536-22-1987", "US_SSN"),
        ("IBAN§", "DE89370400440532013000", "IBAN_CODE"),
        ("§ from Jo and others", "BE68 5390 0754 7034", "IBAN_CODE"),
        ("http://§:8080/a", "203.0.113.7", "IP_ADDRESS"),
        ("§-§", "203.0.113.7", "IP_ADDRESS"),
        ("http://[§]:8080/a", "2001:db8::1", "IP_ADDRESS"),
        ("source:§: refused", "2001:db8::1", "IP_ADDRESS"),
        ("IPv6:§", "2001:db8:1:2:3:4:5:6", "IP_ADDRESS"),
        ("https://example.com/?to=§", "jo%40example.com", "EMAIL_ADDRESS"),
        ("Jo <§>", "jo@example.com", "EMAIL_ADDRESS"),
        ("Write to §.Thanks", "jo@example.com", "EMAIL_ADDRESS"),
        ("§-see.below", "jo@example.com", "EMAIL_ADDRESS"),
        ("§--she replies", "jo@example.com", "EMAIL_ADDRESS"),
        ("Call me at §", "2125550142", "PHONE_NUMBER"),
        ("Call me at § 2 times", "212-555-0142", "PHONE_NUMBER"),
        ("§ §", "+44 20 7946 0958", "PHONE_NUMBER"),
        ("§ §", "020 7946 0958", "PHONE_NUMBER"),
        ("§ §", "212-555-0142", "PHONE_NUMBER"),
        ("§ 2024 was the year", "+1 212 555 0142", "PHONE_NUMBER"),
        ("Flat B1 §", "212-555-0142", "PHONE_NUMBER"),
        ("Tel.: §", "612 345 678", "PHONE_NUMBER"),
        ('{"mobilePhone": "§"}', "13800138000", "PHONE_NUMBER"),
    ],
)
def test_a_value_goes_and_its_neighbours_stay(frame, value, name):
    assert clean(frame.replace("§", value)) == frame.replace("§", f"<{name}>")


@pytest.mark.parametrize(
    "text",
    [
        "INC-48213, order 112-4567890-1234567, order #4839201756, invoice 2024-000123",
        "order 212-555-0142, ticket no. 536-22-1987, PO-536-22-1987",
        "version 1.2.3.4, v10.0.0.1, numpy==1.26.4.1, 10.0.19045.3803, 1.3.6.1.4.1.311",
        '{"ids": [4111111111111111, 4111111111111111], "text": "4839201756", "at": +37.7749290}',
        "Oracle 19.3.0.0, Oracle Database 12c 12.2.0.1, WebLogic 14.1.1.0, Chrome 120.0.0.0",
        "Chrome/120.0.0.0 Safari/537.36",
        "It costs $1,234,567.89, 1 234 567,89 €, 212.555.014 or +1234567.89",
        "lodash@4.17.21, logo@2x.png, git@github.com:org/app.git, @jo.example",
        "a[1::2], std::vector, Face::add, 12:30:45, 00:1a:2b:3c:4d:5e, ::",
        "ZIP 94103-1234, ISBN 978-0-306-40615-7, at 37.774929, -122.419416",
        "The years 2019 2020 2021 2022, 1999-2004, and 01.02.2024-05.02.2024",
        "The call 1735141624 ended, and the card was charged at 1735141624003.",
        "card 4111 1111 1111 1112 and 1234 5678 9012 3456 and 2345 6789 0123 4567",
        "postgresql://app:word@db.example.com/app",
    ],
)
def test_other_numbers_and_names_stay(text):
    assert DETECTOR.find(text) == []


def test_random_identifiers_and_times_stay():
    rng = random.Random(3)
    for _ in range(2000):
        zone = timezone(timedelta(hours=rng.randint(-11, 12)))
        moment = datetime.fromtimestamp(rng.uniform(1e9, 2.1e9), UTC).astimezone(zone)
        card_like = luhn_number(rng, rng.choice(["4", "51", "62", "35"]), 16)
        label = rng.choice(["order #", "Invoice no. ", "ticket ", "tracking number: ", "INC-"])
        values = [
            str(uuid.UUID(int=rng.getrandbits(128))),
            str(uuid.UUID(digits(rng, 32))),
            f"{rng.getrandbits(160):040x}",
            moment.isoformat(),
            moment.strftime(rng.choice(["%F %T", "%d.%m.%Y %H:%M", "%m/%d/%Y", "%Y%m%d%H%M%S"])),
            moment.strftime(rng.choice(["%d-%m-%y %H.%M", "%Y%m%d-%H%M%S", "%d/%b/%Y:%T %z"])),
            luhn_number(rng, str(int(moment.timestamp()))[:9], rng.choice([10, 13, 16, 19])),
            str(moment.timestamp()),
            str(rng.uniform(-1, 1)),
            f"${rng.uniform(0, 1e10):,.2f}",
            label + card_like,
            f'"orderId": {card_like}',
            f"{digits(rng, 3)}-{digits(rng, 7)}-{digits(rng, 7)}",
            f"tracking {in_fours(digits(rng, 20))}",
            in_fours("9400" + digits(rng, 18)),
            f"1Z999AA1{digits(rng, 10)}",
        ]
        text = "; ".join(values)
        assert [text[found.start : found.end] for found in DETECTOR.find(text)] == [], text


def test_no_value_escapes_from_a_long_text():
    rng = random.Random(5)
    cards = " ".join(in_fours(luhn_number(rng, "4", 16)) for _ in range(500))
    others = ", ".join(value for _, value in rng.choices(ANYWHERE, k=1500))
    assert not any(map(str.isdigit, clean(f"{cards}, {others}")))


def test_the_public_datas_structural_values_go():
    kept = []
    for row in public_data("gate/pii.jsonl"):
        found = {(f.start, f.end, f.type) for f in DETECTOR.find(row["text"])}
        spans = {(span["start"], span["end"], span["type"]) for span in row["spans"]}
        kept += [span for span in spans - found if span[2] in STRUCTURAL]
    assert kept == []


def test_contacts_are_emails_and_phones():
    found = DETECTOR.find("jo@example.com, +1 212 555 0142, 203.0.113.7")
    assert [finding.type in CONTACT_TYPES for finding in found] == [True, True, False]


FIRST_USE = """
import sys
from concurrent.futures import ThreadPoolExecutor

attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen"):
        attempts.append(event)
        raise OSError("blocked")
sys.addaudithook(refuse)

from policies.pii.detector import PiiDetector
from policies.secrets import find_secrets

detector = PiiDetector()
plain = "I have 2 dogs, and walk them at 07:30:15 since 2024-03-01."
assert detector.find(plain) == find_secrets(plain) == []
assert not {"presidio_analyzer", "spacy", "detect_secrets"} & set(sys.modules)

text = "jo@example.co.uk 203.0.113.7, +44 20 7946 0958, 4111111111111111, " + "AK" + "IA" + "Q" * 16
with ThreadPoolExecutor(8) as pool:
    assert set(pool.map(lambda t: len(detector.find(t) + find_secrets(t)), [text] * 8)) == {5}
try:
    PiiDetector("en_core_web_absent").load()
except ValueError as error:
    print(error)
assert attempts == [], attempts
"""


def test_presidio_loads_on_first_need_and_never_tries_the_network():
    printed = subprocess.check_output([sys.executable, "-c", FIRST_USE], cwd=ROOT, text=True)
    assert "'en_core_web_absent' is neither an installed model nor a model's folder" in printed


def test_names_need_a_usable_model(tmp_path):
    import spacy

    with pytest.raises(ValueError, match="needs a spaCy model"):
        DETECTOR.find("Jo", names=True)
    with pytest.raises(ValueError, match="neither an installed model"):
        PiiDetector(str(tmp_path)).find("Jo", names=True)
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(ValueError, match="does not recognize entities"):
        PiiDetector(str(tmp_path)).load()


@pytest.mark.slow
def test_names_and_places_go_with_a_model():
    prefix = installed("spacy-model-en_core_web_sm")
    detector = PiiDetector(str(next(prefix.glob("lib/*/site-packages/en_core_web_sm/en_core*"))))

    def without_names(text):
        return redact(text, detector.find(text, names=True))

    text = "Maria Gonzalez moved to Chicago, and uses jo@example.com. "
    expected = "<PERSON> moved to <LOCATION>, and uses <EMAIL_ADDRESS>. "
    assert [finding.type for finding in detector.find(text)] == ["EMAIL_ADDRESS"]
    assert detector.find(expected, names=True) == []
    assert json.loads(without_names(json.dumps({"a": f"Hi.\n{text}"}))) == {"a": f"Hi.\n{expected}"}
    metadata = {"owner": "Maria Gonzalez", "count": 3, "note": "Lives in Chicago", "tags": ["tea"]}
    assert redact_json(metadata, lambda text: detector.find(text, names=True))[0] == metadata | {
        "owner": "<PERSON>",
        "note": "Lives in <LOCATION>",
    }
    long_texts = [" " * shift + text * 150 for shift in range(0, 60, 5)]  # across windows' edges
    with ThreadPoolExecutor(4) as pool:
        assert {result.lstrip() for result in pool.map(without_names, long_texts)} == {
            expected * 150
        }
