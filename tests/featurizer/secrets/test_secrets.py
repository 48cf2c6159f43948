import base64
import json
import random
import re
import string
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from urlsift.featurizer.kernels.texts import as_buffers
from urlsift.featurizer.parsing.fields import PART, split_urls
from urlsift.featurizer.secrets import mask_secrets

RANDOM = "q7Zk2Vx9Lm4Tb8Rw1Hs6Dn3Fy5Gc0JpA"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ." + RANDOM
CARD = "4111111111111111"


def masked(url):
    return mask_secrets([url])[0].as_py().decode()


def parts(url):
    return split_urls(*as_buffers([url]))[:, PART].tolist()


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


SECRET_NAMES = """
    password PASSWORD PassWord pAsSwOrD passwd pwd pw pass pass2 newPass user[password] user_pass
    user%5Bpassword%5D %70assword %2570assword password_confirmation ctl00$Main$txtPassword
    j_password amp;password token access_token accessToken authtoken X-Amz-Security-Token api_key
    apikey APIKey x-api-key api+key client_secret PHPSESSID jsessionid ASP.NET_SessionId session
    X-Amz-Signature csrfmiddlewaretoken auth OTPCode pin cvv card_number SAMLResponse passwort
    contrase%C3%B1a contrase%F1a CONTRASEÑA mot_de_passe senha clave Пароль 密码
"""
ORDINARY_NAMES = """
    keyword keywords author authority passenger passport bypass compass code country_code key
    sort_key monkey secretary tokenizer token_type session_count spin shipping design sid
    palabra_clave user email q
"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_the_value_of_a_secret_name_is_masked(name):
    assert masked(f"/a?x=1&{name}=hunter2&y=2") == f"/a?x=1&{name}=[masked]&y=2"


@pytest.mark.parametrize("name", ORDINARY_NAMES.split())
def test_a_name_that_only_resembles_a_secret_one_keeps_its_value(name):
    assert masked(f"/a?{name}=DE") == f"/a?{name}=DE"


@pytest.mark.parametrize("name", ["code", "key", "sid", "sig", "ticket", "_wpnonce"])
@pytest.mark.parametrize("value", [RANDOM, "4%2F0" + RANDOM, "%2F" + RANDOM, "9f86d081a3"])
def test_an_ambiguous_name_is_masked_when_its_value_looks_random(name, value):
    assert masked(f"/a?{name}={value}") == f"/a?{name}=[masked]"


HOLDERS = [
    JWT,
    f"Bearer {RANDOM}",
    *(prefix + RANDOM for prefix in ["sk_live_", "ghp_", "AIza", "xoxb-", "sk-", "123456789:AA"]),
    "AKIA" + "Q" * 16,
    f"-----BEGIN PRIVATE KEY-----\n{RANDOM}",
    CARD,
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "3782 822463 10005",
    f"paid with {CARD}.",
    "https://example.com/in?user=ann&password=hunter2",
    "https://example.com/#access_token=abc",
    f"/callback?code={RANDOM}",
    f"/reset-password/{RANDOM}",
    "/cart;jsessionid=ABC123",
    "postgres://ann:hunter2@example.com/shop",
    "redis://:hunter2@example.com",
    "ftp://ann:hun/ter@2@example.com",
    "Server=db; Password=hunter2",
    "user:ann,password:hunter2",
    '{"user": {"password": "hunter2"}}',
    '{"password":"<&>"}',
    '{"pin":1234}',
    f'{{"number":{CARD}}}',
    '{"tokens":["abc"]}',
    r'{"to":"https:\/\/ann:hunter2@example.com"}',
    "{'api_key': 'abc'}",
    "<login><password>hunter2</password></login>",
    'a:1:{s:8:"password";s:7:"hunter2";}',
]
WRAPPERS = {
    "once": lambda text: text,
    "twice": lambda text: quote(text, safe=""),
    "json": lambda text: json.dumps({"data": text}),
    "base64": in_base64,
    "url in base64": lambda text: in_base64("/go?to=" + quote(text, safe="")),
    "base64 in a url": lambda text: "/go?state=" + quote(in_base64(text), safe=""),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_secret_inside_a_value_masks_the_whole_value(wrapper):
    urls = [f"/a?v={quote(WRAPPERS[wrapper](text), safe='')}&y=2" for text in HOLDERS]
    results = zip(HOLDERS, map(masked, urls), strict=True)
    assert [text for text, result in results if result != "/a?v=[masked]&y=2"] == []


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:hunter2@example.com/a", "https://ann:[masked]@example.com/a"),
        ("https://ann:p%40ss!@example.com:8443/", "https://ann:[masked]@example.com:8443/"),
        ("/proxy/http://ann:hunter2@example.com", "/proxy/http://ann:[masked]@example.com"),
        ("/cart.do;jsessionid=0A1B2C?x=1", "/cart.do;jsessionid=[masked]?x=1"),
        (f"/verify/{JWT}/done", "/verify/[masked]/done"),
        (f"/reset/MTI/{RANDOM}/", "/reset/MTI/[masked]/"),
        (f"/api/webhooks/81234/{RANDOM}", "/api/webhooks/81234/[masked]"),
        (f"/bot123456789:AA{RANDOM}/getMe", "/[masked]/getMe"),
        ("/login/user/ann/password/hunter2", "/login/user/ann/password/[masked]"),
        (f"/cards/{CARD}", "/cards/[masked]"),
        ("/#access_token=abc&state=1", "/#access_token=[masked]&state=1"),
        ("/#/login?password=abc", "/#/login?password=[masked]"),
        ("/a?x=1?password=abc", "/a?x=[masked]"),
        ("/query?db=shop&u=ann&p=hunter2", "/query?db=shop&u=ann&p=[masked]"),
        ("/in?P=Tulip%2177&User=ann", "/in?P=[masked]&User=ann"),
        (f"/ping?u=ann&t={RANDOM}&v=1", "/ping?u=ann&t=[masked]&v=1"),
        ("/a&password=abc", "/a&password=[masked]"),
        (f"/a?{JWT}", "/a?[masked]"),
        ('/a?{"password":"ab=cd"}', "/a?[masked]=[masked]"),
        ("/a?password%3Dhunter2", "/a?[masked]"),
        ("/login?password=hunter2'--", "/login?password=[masked]"),
        ("/a?v=4111+1111+1111+1111", "/a?v=[masked]"),
        ("Shop/2.1 (Android; token=abc; en)", "Shop/2.1 (Android; token=[masked]; en)"),
    ],
)
def test_a_secret_is_masked_wherever_it_stands(url, expected):
    assert masked(url) == expected


@pytest.mark.parametrize(
    "url",
    [
        "/a?file=../../etc/passwd",
        "/a?key=../../etc/passwd%00",
        "/a?code=http://203.0.113.7/r57.txt?",
        "/../../etc/passwd",
        "/a?id=1+union+select+password+from+users",
        "/a?id=1'+or+password='a",
        "/a?sid=12'+and+1=1--",
        "/a?q=*)(userPassword=*)",
        '/a?q={"password":{"$ne":null}}',
        '/a?q={"token":null,"password":"","auth":true}',
        "/a?q=<script>location='//example.com/?cookie='%2Bdocument.cookie</script>",
        "/a?password=&token",
        "/list?u=7&p=profile&t=1700000000",
        "/a?p=model2026",
        "/a?u=7&p=1'+or+1=1--",
        "/a?title=Reset+your+password:+a+guide",
        "/a?t=1700000000000&us=1700000000000004&day=20240101120000",
        f"/a?r=0.{CARD}&id=4111111111111112&long={CARD}000",
        "/a?code=SUMMER25&key=product_12",
        "/a?next=https://example.com:8443/@ann",
        "/password/reset",
        "/auth/google-oauth2/callback",
        "/news/sk-telecom-opens-a-store-in-2024",
        "/reset/how-to-reset-the-2024-models",
        f"/assets/{RANDOM}.js",
        "/verify/annual-report-2026-final2.pdf",
        "/verify/AnnualReport2026FinalDraft",
        "/api/token/v2beta1-refresh-flow",
        "/secrets/db_backup_2026_12_31_v2.sql",
        "/passwords/list2026.txt",
        "/login/main.3f2a1b9c8d7e6f5a4b3c.css",
        f"/services/{RANDOM}",
        f"/auth/admin/users/{RANDOM}",
        f"/products?id={RANDOM}",
        f"/a?pageToken=2&nextPageToken={RANDOM}&max_tokens=256",
        "/a?token=2&auth=true&session=undefined",
        "/account?passwordChanged=true&password_sent=1",
        "/hockey/results-2026?hotkey=ctrl-k&appid=440",
        "/reset-password?next=/account/orders/2026&id=1'+or+'1'='1",
        "/unsubscribe/..%2F..%2F..%2Fwindows%2Fwin.ini",
        "Mozilla/5.0 (compatible; Examplebot/2.1; +http://www.example.com/bot.html)",
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    ],
)
def test_what_is_no_secret_stays_readable(url):
    assert masked(url) == url


def test_nulls_repeats_and_slices_keep_their_places():
    texts = pa.array([b"/skipped", b"/?pw=1", None, b"", b"/?pw=1", b"/\xff"])[1:]
    hidden = b"/?pw=[masked]"
    assert mask_secrets(texts).to_pylist() == [hidden, None, b"", hidden, b"/\xff"]
    assert mask_secrets([]).to_pylist() == []
    assert mask_secrets([None]).to_pylist() == [None]


@pytest.mark.parametrize("filler", ["a", "//a:", "eyJ-", "a=", "1111 ", "%25", "/a1", '"', "QUFB"])
def test_a_secret_is_found_after_a_megabyte_of_anything(filler):
    padding = filler * (2**20 // len(filler))
    assert masked(f"/a?v={padding};password=hunter2") == "/a?v=[masked]"


PIECES = [
    *"/?&#=;:@.%+\"'\\ {}<>a1",
    *("//", "http://", "&#1", "&lt;", "%3D", "%26", "password", "code", "reset", "[masked]"),
    *("token", "u=", "p=", "announce", "services", "(S(", "true", ".js"),
    *(RANDOM, JWT, CARD, in_base64("token=abcdef")),
]
urls = st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3), max_size=14).map(
    b"".join
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(urls)
def test_masking_keeps_the_fields_and_is_done_after_one_pass(url):
    once = mask_secrets([url])
    assert parts(once[0].as_py()) == parts(url)
    assert mask_secrets(once) == once


PLAIN_PIECES = [*"/?&=:.-_+ a1", "//", "pw", "key", "reset", "announce", "sk-", "ghp_", CARD[:8]]
PLAIN_PIECES += [CARD[8:], RANDOM.lower(), "4111+1111+1111+1111", "bearer+"]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PLAIN_PIECES), max_size=8).map("".join))
def test_a_text_that_is_ruled_out_as_plain_has_no_secret(text):
    # A capital in a parameter of its own sends the text through the whole search.
    url = f"/{text}?"
    assert masked(f"{url}&X") == f"{masked(url + '&x')[:-1]}X"


def test_the_table_in_the_manual_is_true():
    manual = (Path(__file__).parents[3] / "docs" / "operating.md").read_text(encoding="utf-8")
    section = manual.split("\n## Secrets\n")[1]
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \|$", section, re.MULTILINE)
    assert rows
    assert [(sent, masked(sent)) for sent, _ in rows] == rows


PRIVATE_LINKS = {
    "Django": "/accounts/reset/MQ/«c1a2b3-S»/",
    "django-allauth": "/accounts/confirm-email/«MQ:1rT5:S»/",
    "django-allauth, escaped": "/accounts/confirm-email/«MQ%3A1rT5%3AS»/",
    "django-allauth's reset": "/accounts/password/reset/key/«1-S»/",
    "Drupal": "/user/reset/123/1798900000/«S»/login",
    "Drupal's cancellation": "/user/123/cancel/confirm/1798900000/«S»",
    "Laravel": "/email/verify/7/«S»?expires=1798900000&signature=«S»",
    "Devise": "/users/confirmation?confirmation_token=«S»",
    "Active Storage": "/rails/active_storage/blobs/«eyJfcmFpbHMiOnsiZGF0YSI6MX19--S»/a.pdf",
    "Discourse": "/session/email-login/«S»",
    "WordPress": "/wp-login.php?action=rp&key=«S»&login=ann",
    "phpBB": "/ucp.php?mode=activate&u=2&k=«S»",
    "Moodle": "/login/confirm.php?data=«S/ann»",
    "any name in a reset link": "/reset-password?lang=en&id=«S»&utm_campaign=S",
    "no name": "/unsubscribe?«S»",
    "a route in the fragment": "/#/verify-email?t=«S»",
    "a magic link": "https://example.com/auth/magic/«S»",
    "an invitation": "/teams/shop/invitations/«S»/accept",
    "Mailchimp": "/unsubscribe?u=«S»&id=7",
    "a shared file": "/share/«S»",
    "a podcast": "/feed/«S.xml»",
    "a calendar": "/calendar/ical/ann%40example.com/«private-S»/basic.ics",
    "a tracker": "/announce?passkey=«S»&info_hash=S",
    "a tracker's path": "/«S»/announce",
    "Slack": "/services/T0123ABCD/B0456EFGH/«S»",
    "Slack's workflows": "/workflows/T0123ABCD/A0456EFGH/4812/«S»",
    "Teams": "/webhookb2/a/IncomingWebhook/«S»",
    "a key whose name is one word": "/live?streamkey=«S»",
    "Dropbox": "/scl/fi/report.pdf?rlkey=«S»&dl=0",
    "an application's id that is its key": "/weather?q=Oslo&appid=«S»",
    "a monitor's check-in": "/api/push/«S»?status=up",
    "IFTTT": "/trigger/door/with/key/«S»",
    "nginx's secure link": "/files/a.zip?md5=«S»&expires=1798900000",
    "ASP.NET without cookies": "/«(S(S))»/orders.aspx",
    "a user agent with a label": "App/1.0 api_key:« S»",
    "a user agent with a slash in its key": "App/1.0 api_key=«ab/S»",
    "a user agent with both": "App/1.0 (token:« S/ab»; en)",
}
ALPHABETS = {
    "letters and digits": (string.ascii_letters + string.digits, 24),
    "base64url": (string.ascii_letters + string.digits + "-_", 43),
    "base36": (string.ascii_lowercase + string.digits, 32),
    "hex": ("0123456789abcdef", 32),
}
TOKEN = re.compile(r"\bS\b(?!\()|(?<=%3A)S")


@pytest.mark.parametrize("link", PRIVATE_LINKS)
def test_the_token_of_a_private_link_is_masked_and_nothing_else(link):
    chance = random.Random(link)
    for alphabet, length in ALPHABETS.values():
        for _ in range(10):
            marked = TOKEN.sub("".join(chance.choices(alphabet, k=length)), PRIVATE_LINKS[link])
            assert masked(re.sub("[«»]", "", marked)) == re.sub("«.*?»", "[masked]", marked)


@pytest.mark.parametrize("link", PRIVATE_LINKS)
def test_a_private_link_inside_a_value_masks_the_value(link):
    url = re.sub("[«»]", "", TOKEN.sub(RANDOM, PRIVATE_LINKS[link]))
    assert masked(f"/in?next={quote(url, safe='')}&y=2") == "/in?next=[masked]&y=2"


def test_texts_are_masked_alike_in_a_large_batch_and_alone():
    links = [re.sub("[«»]", "", TOKEN.sub(RANDOM, link)) for link in PRIVATE_LINKS.values()]
    texts = [
        *links,
        "/a;pw=1",
        f"/reset?id={RANDOM}",
        "/reset;pw=1",
        f"/a?id={RANDOM}",
        f"/{RANDOM}",
        "/announce",
        "",
        CARD,
        JWT,
    ]
    alone = list(map(masked, texts))
    padding = [f"/page/{number}?id={RANDOM}&k={RANDOM}&{RANDOM}" for number in range(2000)]
    together = mask_secrets([*padding, *texts]).to_pylist()
    assert [text.decode() for text in together] == padding + alone
