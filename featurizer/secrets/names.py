"""Telling from a parameter's name whether its value is a secret.

A name is read as lower-case words: `user[newPass2]` is "user new pass". One automaton finds all
the phrases below in a single pass, so a longer list costs no time.

In a phrase, `*` stands for the rest of a word, and a space may also be absent: `*api key*` is
found in `X-Api-Key` and in `myapikey`.
"""

import string
from collections import deque
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import IS_LETTER, LOWER, PLUS_OR_SPACE, SPACE, byte_set
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes

PASSWORD = 1  # a secret that a person chose, and that may be short
SECRET = 2
SECRET_IF_RANDOM = 4  # `code=DE` is a country, but a long random code is a credential
LEADS_TO_TOKEN = 8  # in a path, as in /reset/TOKEN
_DESCRIBES = 16  # as the last word: `token_type` is about a secret, but is none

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
        *credit card, cc num, cc number, cc no, cvv, cvc, ssn, iban
    """,
    SECRET_IF_RANDOM: """
        key, code, sid, sig, sign, ticket, cookie, cookies, tok, *nonce, pan, invite
    """,
    LEADS_TO_TOKEN: """
        reset*, recover, recovery, verify, verification, confirm, confirmation, activate,
        activation, invite, invites, invitation, invitations, unsubscribe, magic, login, signin,
        hook, hooks, webhook, webhooks
    """,
    _DESCRIBES: """
        type, length, count, name, url, uri, endpoint, method, mode, version, policy, label,
        expires, expiry, timeout, time, duration, start, required, enabled, strength, provider,
        palabra clave, palabras clave, parola chiave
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


def _build_automaton() -> tuple[Bytes, NDArray[np.int16], Bytes]:
    """Return Aho and Corasick's automaton: each byte's symbol, the moves, each state's meaning."""
    spelled = [
        (spelling, meaning)
        for meaning, phrases in _PHRASES.items()
        for phrase in phrases.split(",")
        for spelling in sorted(set(_spellings(phrase.strip())))
    ]
    children: list[dict[int, int]] = [{}]
    meanings = [0]
    for spelling, meaning in spelled:
        state = 0
        for byte in spelling:
            state = children[state].setdefault(byte, len(children))
            if state == len(children):
                children.append({})
                meanings.append(0)
        meanings[state] |= meaning

    alphabet = sorted({byte for spelling, _ in spelled for byte in spelling})
    symbols = np.zeros(256, np.uint8)
    symbols[alphabet] = range(1, len(alphabet) + 1)
    symbols[:128] = np.where(IS_LETTER, symbols[LOWER], symbols[SPACE])[:128]
    symbols[PLUS_OR_SPACE] = symbols[SPACE]

    moves = np.zeros((len(children), len(alphabet) + 1), np.int16)
    waiting = deque([(0, 0)])
    while waiting:
        state, fallback = waiting.popleft()
        moves[state] = moves[fallback]
        meanings[state] |= meanings[fallback]
        for byte, child in children[state].items():
            waiting.append((child, moves[state, symbols[byte]]))
            moves[state, symbols[byte]] = child
    return symbols, moves, np.array(meanings, np.uint8)


_SYMBOLS, _MOVES, _MEANINGS = _build_automaton()
_GAP = _SYMBOLS[SPACE]


@lean_kernel
def meaning_of_name(text: Bytes, start: int, end: int) -> int:
    """Return the flags, such as `SECRET`, of all the phrases in a decoded name."""
    # Capitals may start words (`newPass`) or mean nothing (`PassWord`), so follow both readings.
    plain = camel = _MOVES[0, _GAP]
    found = 0
    for at in range(start, end):
        if at > start and _IS_UPPER[text[at]] and _starts_word(text, at, end):
            camel = _MOVES[camel, _GAP]
            found |= _MEANINGS[camel]
        symbol = _SYMBOLS[text[at]]
        plain, camel = _MOVES[plain, symbol], _MOVES[camel, symbol]
        found |= _MEANINGS[plain] | _MEANINGS[camel]
    last = _MEANINGS[_MOVES[plain, _GAP]] | _MEANINGS[_MOVES[camel, _GAP]]
    return 0 if last & _DESCRIBES else (found | last) & ~_DESCRIBES


@inline
def _starts_word(text: Bytes, at: int, end: int) -> bool:
    before = text[at - 1]
    ends_acronym = _IS_UPPER[before] and at + 1 < end and _IS_LOWER[text[at + 1]]
    return bool(_IS_LOWER[before] or ends_acronym)
