"""What the name of a parameter or a path segment says about the text after it.

A name is read as lower-case words: `user[newPass2]` is "user new pass". One automaton finds all
the phrases below in a single pass, so a longer list costs no time.

In a phrase, `*` stands for the rest of a word, and a space may also be absent: `*api key*` is
found in `X-Api-Key` and in `myapikey`.
"""

import string
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from urlsift.featurizer.kernels.alphabet import IS_LETTER, LOWER, PLUS_OR_SPACE, SPACE, byte_set
from urlsift.featurizer.kernels.automaton import START, Automaton, build_automaton
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Bytes

PASSWORD = 1  # a secret that a person chose, and that may be short
SECRET = 2
SECRET_IF_RANDOM = 4  # `code=DE` is a country, but a long random code is a credential
PRIVATE_LINK = 8  # whose token may stand anywhere after it, as in /reset?id=TOKEN
LEADS_TO_TOKEN = 16  # only in a path, as in /login/TOKEN
LEADS_TO_IDS_AND_TOKEN = 32  # as in /services/TEAM/BOT/TOKEN
FOLLOWS_TOKEN = 64  # as in /TOKEN/announce
FILE_TYPE = 128
PUBLIC = 256  # as the last word: `token_type` is about a secret, but is none
INITIAL = 512  # of "password" or "token", beside a user's name

_PHRASES = {
    PASSWORD: """
        *password*, *passwd*, *pass phrase*, *pass code*, *passw, *pswd*, *pwd, pwd*, pass, pw,
        psw, userpass, newpass, oldpass, dbpass, adminpass, loginpass, ftppass, txtpass, upass,
        mypass, repass, confirmpass, currentpass, rootpass, smtppass, mailpass, wifipass, pword,
        *passwort*, *kennwort*, *contrasena*, *contrasenya*, *contraseña*, *mot de passe*, mdp,
        *senha, clave, *wachtwoord*, parola, parol, haslo, hasło, heslo, jelszo, jelszó, sifre,
        şifre, *losenord*, *lösenord*, *salasana*, *passord*, *adgangskode*, lozinka, mat khau,
        kata sandi, mima, *пароль*, *密码*, *密碼*, *パスワード*, *비밀번호*
    """,
    SECRET: """
        *token, tokens, *secret, secrets, *credential*, *authorization*, auth, bearer, *jwt,
        *api key*, *access key*, *secret key*, *private key*, app key, auth key, client key,
        consumer key, license key, licence key, subscription key, master key, encryption key,
        activation key, reset key, *session key*, sess key, *session, *session id*, *sess id*,
        sess, oscsid, zenid, *csrf*, *xsrf*, *signature, hmac, saml response, saml art,
        *assertion, code verifier, oauth verifier, auth code, access code, reset code, sms code,
        security code, verification code, verify code, confirmation code, activation code,
        recovery code, backup code, device code, mfa code, fa code, oob code, security answer,
        otp, totp, pin, pincode, mnemonic, seed phrase, *card number*, card num, card no,
        token id, token key, token value, secret id, secret code, secret value, secret answer,
        *credit card, cc num, cc number, cc no, cvv, cvc, ssn, iban, *pass key, rss key, feed key,
        login key, login code, magic code, unlock code, invite code, invitation code, confirm key,
        confirmation key, verification key, unsubscribe key, hdnts, hdnea
    """,
    SECRET_IF_RANDOM: """
        *key, appid, code, sid, sig, sign, ticket, cookie, cookies, tok, *nonce, pan, invite, md
    """,
    PRIVATE_LINK: """
        reset*, *pw reset, *password reset, forgot*, lost password, set password, new password,
        change password, recover, recovery, unlock, verify*, verification, confirm*, activate*,
        activation, invite, invites, invitation, invitations, unsubscribe*, unsub, opt out, opt in,
        magic, magic link, passwordless, auto login, email login, one time login, login link,
        rss, ical, ics, webcal, announce
    """,
    LEADS_TO_TOKEN: """
        login, signin, sign in, sso, sessions, hook, hooks, webhook*, incoming webhook, feed, feeds,
        calendar, podcast, share, shared, signed, join, push, ping, heartbeat
    """,
    LEADS_TO_IDS_AND_TOKEN: "services, workflows, triggers",
    INITIAL: "p, t",
    FOLLOWS_TOKEN: "announce, scrape",
    FILE_TYPE: """
        js, mjs, css, map, png, jpg, jpeg, gif, svg, webp, avif, ico, woff, ttf, mp, pdf, doc, docx,
        xls, xlsx, csv, txt, log, sql, bak, zip, gz, tar, tgz, rar, php, asp, aspx, jsp, cgi
    """,
    PUBLIC: """
        type, length, count, name, url, uri, endpoint, method, mode, version, policy, label,
        expires, expiry, timeout, time, duration, start, required, enabled, strength, provider,
        changed, updated, expired, sent, visible,
        palabra clave, palabras clave, parola chiave, page token, next token, prev token,
        paging token, pagination token, continuation token, skip token, sync token, delta token,
        max tokens, min tokens, num tokens, client id, *clid, utm source, utm medium, utm campaign,
        utm content, utm term, utm id, info hash, peer id
    """,
}

_IS_UPPER, _IS_LOWER = byte_set(string.ascii_uppercase), byte_set(string.ascii_lowercase)


def _spellings(phrase: str) -> Iterator[bytes]:
    """Yield the phrase as it may stand in a name, with a space at each edge of a word."""
    # Kernels fold only ASCII letters, so other cases and old encodings are spelled out.
    for cased in {phrase, phrase.title(), phrase.upper()}:
        first, *others = cased.split()
        for gaps in product(("", " "), repeat=len(others)):
            joined = first + "".join(gap + word for gap, word in zip(gaps, others, strict=True))
            edged = f" {joined} ".replace(" *", "").replace("* ", "")
            yield edged.encode().lower()
            if max(edged) < "\xff":
                yield edged.encode("latin-1").lower()


def _build() -> Automaton:
    meanings: dict[bytes, int] = defaultdict(int)
    for meaning, phrases in _PHRASES.items():
        for phrase in phrases.split(","):
            for spelling in sorted(set(_spellings(phrase.strip()))):
                meanings[spelling] |= meaning
    reads_as = np.where(IS_LETTER | (np.arange(256) >= 0x80), LOWER, SPACE)
    reads_as[PLUS_OR_SPACE] = SPACE
    return build_automaton(meanings, reads_as)


_SYMBOLS, _MOVES, _FLAGS = NAMES = _build()
_MEANINGS = np.array(_FLAGS)
_GAP = _SYMBOLS[SPACE]


@lean_kernel
def meaning_of(text: Bytes, start: int, end: int) -> int:
    """Return the flags, such as `SECRET`, of all the phrases in a decoded name."""
    # Capitals may start words (`newPass`) or mean nothing (`PassWord`), so follow both readings.
    plain = camel = _MOVES[START + _GAP]
    found = 0
    for at in range(start, end):
        if _IS_UPPER[text[at]] and at > start:
            ends_acronym = _IS_UPPER[text[at - 1]] and at + 1 < end and _IS_LOWER[text[at + 1]]
            if _IS_LOWER[text[at - 1]] or ends_acronym:
                camel = _MOVES[camel + _GAP]
                found |= _MEANINGS[_MOVES[camel]]
        symbol = _SYMBOLS[text[at]]
        plain, camel = _MOVES[plain + symbol], _MOVES[camel + symbol]
        found |= _MEANINGS[_MOVES[plain]] | _MEANINGS[_MOVES[camel]]
    last = _MEANINGS[_MOVES[_MOVES[plain + _GAP]]] | _MEANINGS[_MOVES[_MOVES[camel + _GAP]]]
    return int((found | last) & (PUBLIC | PRIVATE_LINK if last & PUBLIC else ~PUBLIC))
