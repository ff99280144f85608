"""Every secret here is made up at run time, so that no scanner finds one in the repository."""

import base64
import json
import random
import string
import uuid

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from control.access.tokens.service import new_secret
from policies.redaction import redact
from policies.secrets import find_secrets

RANDOM = random.Random(7)
ALNUM = string.ascii_letters + string.digits


def chars(count, alphabet=ALNUM):
    return "".join(RANDOM.choices(alphabet, k=count))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def clean(text):
    result = redact(text, find_secrets(text))
    assert find_secrets(result) == []
    return result


HEX, URL_SAFE = "0123456789abcdef", ALNUM + "-_"
FORMATS = [
    ("AWS_ACCESS_KEY", "AK" + "IA" + chars(16, string.ascii_uppercase)),
    ("AWS_ACCESS_KEY", "AS" + "IA" + chars(16, string.ascii_uppercase + "234567")),
    ("GOOGLE_API_KEY", "AI" + "za" + chars(35, URL_SAFE)),
    ("GOOGLE_API_KEY", "GOC" + "SPX-" + chars(28)),
    ("GOOGLE_API_KEY", "ya" + "29." + chars(120, URL_SAFE)),
    ("AZURE_KEY", "Account" + "Key=" + chars(86, ALNUM + "+/") + "=="),
    ("AZURE_KEY", chars(3) + "8Q" + "~" + chars(34)),
    ("AZURE_KEY", chars(52) + "JQQ" + "J99" + chars(26)),
    ("OPENAI_API_KEY", "sk" + "-" + chars(48)),
    ("OPENAI_API_KEY", "sk" + "-proj-" + chars(74, URL_SAFE) + "T3Blb" + "kFJ" + chars(74)),
    ("ANTHROPIC_API_KEY", "sk" + "-ant-api03-" + chars(93, URL_SAFE) + "AA"),
    ("GITHUB_TOKEN", "gh" + "p_" + chars(36)),
    ("GITHUB_TOKEN", "github" + "_pat_" + chars(22) + "_" + chars(59)),
    ("GITLAB_TOKEN", "gl" + "pat-" + chars(20)),
    ("GITLAB_TOKEN", "gl" + "pat-" + chars(60) + ".01." + chars(9, HEX)),
    ("GITLAB_TOKEN", "gl" + "agent-" + chars(70)),
    ("SLACK_TOKEN", "xo" + "xb-1234567890123-1234567890123-" + chars(24)),
    ("SLACK_TOKEN", "xa" + "pp-1-A0123456789-1234567890123-" + chars(64, HEX)),
    ("SLACK_TOKEN", "https://hooks.slack" + ".com/services/T0123ABCD/B0123ABCD/" + chars(24)),
    ("STRIPE_KEY", "sk" + "_live_" + chars(99)),
    ("STRIPE_KEY", "rk" + "_test_" + chars(24)),
    ("STRIPE_KEY", "wh" + "sec_" + chars(32)),
    ("HUGGING_FACE_TOKEN", "hf" + "_" + chars(34)),
    ("NPM_TOKEN", "npm" + "_" + chars(36)),
    ("PYPI_TOKEN", "pypi" + "-AgEIcHlwaS5vcmc" + chars(150, URL_SAFE)),
    ("SENDGRID_KEY", "SG" + "." + chars(22) + "." + chars(43)),
    ("TWILIO_KEY", "S" + "K" + chars(32, HEX)),
    ("TELEGRAM_TOKEN", "1234567890:" + chars(35)),
    ("DISCORD_TOKEN", "M" + chars(25) + "." + chars(6) + "." + chars(38)),
    ("MAILCHIMP_KEY", chars(32, HEX) + "-us" + "12"),
    ("SQUARE_TOKEN", "sq0" + "csp-" + chars(43)),
    ("PLAID_TOKEN", "access-" + f"production-{uuid.UUID(int=7**45)}"),
    ("API_KEY", "gs" + "k_" + chars(52)),
    ("API_KEY", "hv" + "s." + chars(90, URL_SAFE)),
    ("MEMWARDEN_TOKEN", "mw" + "_" + chars(42, URL_SAFE) + "-"),
    ("JWT", ".".join([encoded('{"alg":"HS256"}'), encoded('{"sub":"bo"}'), chars(43, URL_SAFE)])),
    ("JWT", ".".join([encoded('{"alg":"dir"}'), "", chars(16), chars(60), chars(22)])),
]


@pytest.mark.parametrize(("name", "secret"), FORMATS, ids=[name for name, _ in FORMATS])
def test_a_known_format_goes_whole_wherever_it_stands(name, secret):
    for frame in (
        "§",
        "Use §.",
        "(§)",
        "X=§\nY=1",
        "密钥§。",
        '{"a": "x\\n§\\ty"}',
        "§, §",
        "a%20§",
    ):
        assert clean(frame.replace("§", secret)) == frame.replace("§", f"<{name}>")
    assert clean(f"{secret[:9]}\u200b{secret[9:]}") == f"<{name}>"
    assert clean(f"api_key = '{secret}'") == f"api_key = '<{name}>'"


def test_memwardens_own_tokens_go():
    assert {clean(new_secret()) for _ in range(200)} == {"<MEMWARDEN_TOKEN>"}


@pytest.mark.parametrize(
    "frame",
    ["aws_secret_access_key = §", "AWS secret is §.", "AK" + "IA" + "Q" * 16 + ",§", "aws\n§"],
)
def test_an_aws_secret_key_goes(frame):
    for _ in range(200):
        result = clean(frame.replace("§", chars(40, ALNUM + "+/")))
        assert result.rstrip(".").endswith("<AWS_SECRET_KEY>")


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("password = §", "hunter2"),
        ("password=§ and more", "p@ss;w0rd&x!"),
        ("DB_PASSWORD=§\nDB_HOST=db", "sunshine"),
        ("PGPASSWORD=§ psql", "sunshine"),
        ("Password: §", "sunshine"),
        ("Password:\n§\nThanks", "hunter2"),
        ("Password:\r\n  §\r\nThanks", "hunter2"),
        ("**Password:** §", "hunter2"),
        ("password: '§'", "two words"),
        ("password: \u201c§\u201d", "two words"),
        ("password\uff1a§", "hunter2"),
        ('{"password": "§", "user": "bo"}', 'a\\"b\\\\'),
        ('{"newPassword":"§","a":1}', "!!##$$%%"),
        ('{"note":"password=§","a":1}', "hunter2"),
        ('{"note": "password=§\\nnext"}', "hunter2"),
        ('{"args": "{\\"password\\": \\"§\\"}"}', "two words"),
        ("<password>§</password>", "sunshine"),
        ("mysql --password § -h db", "hunter2"),
        ("My password is §.", "hunter2"),
        ("My password is §", "Running"),
        ("my password is § and I like tea", "sunshine"),
        ("my password is §", "correct horse battery staple"),
        ("my password is: §", "123456"),
        ("The password for the staging db is §, thanks", "Tr0ub4dor&3"),
        ("I changed my password to § today", "hunter2"),
        ("the wifi password's §", "hunter2"),
        ("password for admin: §", "hunter2"),
        ("Password (work): §", "hunter2"),
        ("my password is §", "butterfly"),
        ("my password is §", "Summer 2024!"),
        ("password: §", "secret"),
        ("password: |\n  §\nuser: jo", "hunter2"),
        ("password='§'", "it''s me"),
        ('{"passwords": ["§", "§"], "user": "jo"}', "hunter2"),
        ("my PIN is §", "4821"),
        ("The PIN for my card is §", "4821"),
        ("The PIN of the card ending 4410 was §.", "4821"),
        ("I changed my PIN to §", "4821"),
        ("PIN §", "4821"),
        ('{"cardPin": "§"}', "4821"),
        ("Mein Passwort ist §", "hunter2"),
        ('def login(password: str = "§"):', "sunshine"),
        ("mysql -u root -p§ db", "sunshine"),
        ("mysqldump -h db -P 3306 -p'§' app", "two words"),
        ("sshpass -p § ssh db", "sunshine"),
        ("docker login -u jo -p § example.com", "sunshine"),
        ("redis-cli -h cache -a §", "sunshine"),
        ('{"name":"DB_PASSWORD","value":"§"}', "sunshine"),
        ('[{"value": "§", "name": "DB_PASSWORD"}, {"value": "db", "name": "HOST"}]', "a b"),
        ('{"Name": "/app/password", "Type": "SecureString", "Value": "§"}', "sunshine"),
        ('{"a": "{\\"name\\":\\"DB_PASSWORD\\",\\"value\\":\\"§\\"}"}', "sunshine"),
        ("env:\n- name: DB_PASSWORD\n  value: §\n- name: HOST\n  value: db", "two words"),
        ("- name: HOST\r\n  value: db\r\n- name: DB_PASSWORD\r\n  value: '§'\r\n", "sunshine"),
        ('{"yaml": "- name: DB_PASSWORD\\n  value: §"}', "sunshine"),
        ('<add key="Password" value="§"/>', "sunshine"),
        ("| password | § |", "sunshine"),
        ("| user | jo |\n| **Password** | `§` |\n| host | db |", "sunshine"),
        ("| user | password | host |\n|---|---|---|\n| jo | § | db |\n| al | § | db |", "sunshine"),
        ('user,password,host\r\n"Doe, Jo",§,db\r\nal,"§",db', "sunshine"),
        ("user\tpassword\njo\t§", "sunshine"),
        ("<tr><td>Password</td><td>§</td></tr>", "sunshine"),
        ("postgresql://app:§@db.example.com:5432/app", "hunter2"),
        ("mongodb+srv://app:§@db.example.com/app?x=1", "p@ss/w:rd%21"),
        ("redis://:§@cache:6379", "hunter2"),
        ("smtp://jo@example.com:§@mail.example.com", "hunter2"),
        ("app:§@tcp(db:3306)/app", "hunter2"),
        ("jdbc:oracle:thin:app/§@db:1521:x", "hunter2"),
        ("jdbc:mysql://db/app?user=app&password=§&ssl=true", "hunter2"),
        ("Server=db;User Id=app;Pwd=§;Initial Catalog=app;", "hunter2"),
        ("Driver=x;PWD=§;UID=app", "{a;b=c d}"),
        ("curl -u app:§ https://example.com", "hunter2"),
    ],
)
def test_only_the_password_goes(frame, secret):
    assert clean(frame.replace("§", secret)) == frame.replace("§", "<PASSWORD>")


@pytest.mark.parametrize(
    ("frame", "secret", "name"),
    [
        ("Authorization: Bearer §", chars(30) + "==", "AUTHORIZATION"),
        ('{"Authorization": "Basic §"}', encoded("app:hunter2"), "AUTHORIZATION"),
        ("send bearer § along", chars(32, HEX), "AUTHORIZATION"),
        ("use Basic § there", encoded("user:pass"), "AUTHORIZATION"),
        ("X-Api-Key: §", str(uuid.UUID(int=RANDOM.getrandbits(128))), "SECRET"),
        ("my API key is §.", chars(32, HEX), "SECRET"),
        ("client_secret=§&scope=a", chars(20), "SECRET"),
        ('{"secret": "§"}', "sunshine", "SECRET"),
        ("TOKEN=§", chars(26, string.ascii_lowercase), "SECRET"),
        ("SERVICE_TOKEN=§", chars(24, HEX), "SECRET"),
        ("MAPS_KEY=§", chars(24, HEX), "SECRET"),
        ("https://example.com/a?sv=1&sig=§&se=2", chars(40) + "%3D", "SECRET"),
        ("CVV §", "737", "SECURITY_CODE"),
        ("security code §.", "737", "SECURITY_CODE"),
        ("The CVC on the back is §", "7373", "SECURITY_CODE"),
        ('{"cardCvv2": "§"}', "737", "SECURITY_CODE"),
        ("name;cvv\nJo;§", "737", "SECURITY_CODE"),
        ("Cookie: sessionid=§; theme=dark", chars(32, HEX), "SECRET"),
    ],
)
def test_a_credential_goes_by_its_label(frame, secret, name):
    assert clean(frame.replace("§", secret)) == frame.replace("§", f"<{name}>")


def test_a_private_key_goes_with_its_body():
    key, pem = ec.generate_private_key(ec.SECP384R1()), serialization.Encoding.PEM
    formats, plain = serialization.PrivateFormat, serialization.NoEncryption()
    locked = serialization.BestAvailableEncryption(b"x")
    for form, encryption in [
        (formats.PKCS8, plain),
        (formats.PKCS8, locked),
        (formats.OpenSSH, plain),
        (formats.TraditionalOpenSSL, locked),
    ]:
        block = key.private_bytes(pem, form, encryption).decode().strip()
        cut = [block[: block.rindex("\n")], block[:-60], block[block.index("\n") + 1 :]]
        for value in [block, block.replace("\n", "\r\n"), block.replace("\n", " "), *cut]:
            if value is cut[2] and "Proc-Type" in value:
                continue
            assert (
                clean(f"Key:\n{value}\n\nKeep it safe.") == "Key:\n<PRIVATE_KEY>\n\nKeep it safe."
            )
            result = clean(json.dumps({"pem": value, "id": "a"}))
            assert json.loads(result) == {"pem": "<PRIVATE_KEY>", "id": "a"}


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password and had to reset it.",
        "My password is too short, and the password is stored in a vault.",
        "A strong password is essential. The password was changed yesterday.",
        "The secret is patience. My secret: I love karaoke.",
        "The key is practice, and a token of thanks. Boarding pass: gate B12.",
        "Change the password for a user: passwd",
        "My password is locked",
        "The password was suspended, and my password is frozen and I am cross.",
        "def login(password: str):",
        "def call(secret_key: Optional[str], api_key: str):",
        "def login(password: SecretStr | None = None, pwd: bytes) -> None:",
        '{"next_page_token":"abc123def456", "NextToken": "abc123def456"}',
        "mysql -u root -p db; mkdir -parents",
        "PIN code 560001, Bangalore. The CVV is 3 digits.",
        "- name: DB_PASSWORD\n  valueFrom: vault\n- name: HOST\n  value: db",
        "| password | The one you chose |",
        "Sorry, wrong password\nThanks, Bob",
        "Passwords: never reuse them.",
        "The bearer of bad news has basic JavaScript and basic HTML5 skills.",
        "password: ${DB_PASSWORD}",
        "password = os.environ['DB_PASSWORD']",
        "password: ********",
        "PWD=/home/jo/project",
        '{"password": null, "max_tokens": 4096, "token": "the", "sort_key": "2024-01-01"}',
        '{"password_changed_at": "2024-01-01", "has_password": true}',
        "https://example.com:8443/@jo?email=jo@example.com",
        "https://example.com/reset-password?step=2",
        "ssh://git@example.com:22/app.git",
        "Try task-management-for-distributed-teams and sk-learn-is-a-nickname-for-it.",
        "The pin is on the map. I read about the private key in a book.",
        "-----BEGIN PUBLIC KEY-----\n" + chars(64) + "\n-----END PUBLIC KEY-----",
    ],
)
def test_ordinary_text_stays(text):
    assert find_secrets(text) == []


def test_uuids_and_hashes_stay():
    for _ in range(1000):
        identifier = uuid.UUID(int=RANDOM.getrandbits(128))
        text = f"aws commit {chars(40, HEX)} of {identifier}, sha256:{chars(64, HEX)}"
        assert find_secrets(text) == []
