//! Secrets that are known by their own form.

use std::ops::Range;
use std::sync::LazyLock;

use super::named::is_placeholder;
use super::shape::{
    alphanumerics_and, is_inert, is_word, longest_alphanumeric_run, looks_random, occurrences,
    run_len, runs, sample,
};

/// What follows a prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tail {
    /// At least this many letters, digits, `-` and `_`, that do not read as words.
    Opaque(usize),
    /// The same with dots, after a prefix so common that the tail must look random.
    Random(usize),
    /// A cloud account's key id: this many letters and digits, or up to 20 more.
    KeyId(usize),
    /// The rest of a webhook's address. The prefix stays visible.
    Hook,
}

/// Space-separated prefixes, and what follows each.
const TOKENS: [(&str, Tail); 14] = [
    // OpenAI, Anthropic, DeepSeek, Moonshot, DashScope, OpenRouter; Groq, xAI, Perplexity, NVIDIA
    ("sk- gsk_ xai- pplx- nvapi- tvly-", Tail::Opaque(20)),
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", Tail::Opaque(20)),
    ("glpat- glrt- gldt- glptt-", Tail::Opaque(20)),
    ("xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", Tail::Opaque(16)),
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", Tail::Opaque(16)),
    ("npm_ hf_ pypi- dckr_pat_ dop_v1_ shpat_ lin_api_ sbp_ ntn_ lrk_ lrt_", Tail::Opaque(30)),
    ("AIza GOCSPX- AGE-SECRET-KEY-", Tail::Opaque(28)),
    // Google OAuth, SendGrid, Vault
    ("ya29. SG. hvs.", Tail::Random(40)),
    // Feishu's tenant, user and app access tokens
    ("t- u- a-", Tail::Random(36)),
    // AWS; Alibaba Cloud; Tencent Cloud, Volcengine
    ("AKIA ASIA", Tail::KeyId(16)),
    ("LTAI", Tail::KeyId(12)),
    ("AKID AKLT", Tail::KeyId(28)),
    ("bot/v2/hook/ bot/hook/", Tail::Hook),
    ("hooks.slack.com/services/ api/webhooks/", Tail::Hook),
];

/// No prefix and tail together are shorter.
const SHORTEST_TOKEN_BYTES: usize = 16;
/// The bytes of all prefixes and tails.
static IN_TOKEN: [bool; 256] = alphanumerics_and(b"_-.+/");

impl Tail {
    /// The length of the tail that `rest` starts with, if it starts with one.
    fn len_in(self, rest: &[u8]) -> Option<usize> {
        let allowed = |byte: u8| match self {
            Self::Opaque(_) => is_word(byte),
            Self::Random(_) => is_word(byte) || byte == b'.',
            Self::KeyId(_) => is_word(byte) || byte == b'+',
            Self::Hook => is_word(byte) || byte == b'/',
        };
        let tail = sample(rest, allowed);
        let unbroken = longest_alphanumeric_run(tail);
        let is_secret = match self {
            Self::Opaque(shortest) => {
                tail.len() >= shortest && (unbroken >= 16 || looks_random(tail))
            }
            Self::Random(shortest) => {
                tail.len() >= shortest && unbroken >= 16 && looks_random(tail)
            }
            Self::KeyId(shortest) => {
                unbroken == tail.len() && (shortest..=shortest + 20).contains(&unbroken)
            }
            Self::Hook => tail.len() >= 20 && tail.iter().any(u8::is_ascii_digit),
        };
        let is_blanked = tail.windows(8).any(|window| window.eq_ignore_ascii_case(b"xxxxxxxx"));
        (is_secret && !is_blanked).then(|| {
            let tail = &rest[..run_len(rest, allowed)];
            tail.iter().rposition(|&byte| byte != b'.').map_or(0, |last| last + 1)
        })
    }
}

static SORTED_PREFIXES: LazyLock<Vec<(&[u8], Tail)>> = LazyLock::new(|| {
    let mut prefixes: Vec<_> = (TOKENS.iter())
        .flat_map(|&(prefixes, tail)| {
            prefixes.split(' ').map(move |prefix| (prefix.as_bytes(), tail))
        })
        .collect();
    prefixes.sort_by_key(|(prefix, _)| *prefix);
    prefixes
});

pub(super) fn prefixed(text: &str, found: &mut Vec<Range<usize>>) {
    let prefixes = &*SORTED_PREFIXES;
    let bytes = text.as_bytes();
    let mut covered = 0;
    let stretches = runs(bytes, |byte| IN_TOKEN[usize::from(byte)])
        .filter(|stretch| stretch.len() >= SHORTEST_TOKEN_BYTES);
    for start in stretches.flat_map(|stretch| word_starts(bytes, stretch)) {
        let rest = &bytes[start..];
        // No prefix starts another, so only the last one that sorts before the text can match.
        let candidates = &prefixes[..prefixes.partition_point(|(prefix, _)| *prefix <= rest)];
        if start >= covered
            && let Some(&(prefix, tail)) = candidates.last()
            && let Some(len) = rest.strip_prefix(prefix).and_then(|rest| tail.len_in(rest))
        {
            covered = start + prefix.len() + len;
            found.push(if tail == Tail::Hook { start + prefix.len() } else { start }..covered);
        }
    }
}

/// Where words start, counting `\n` and `%20` as the separators that they stand for.
fn word_starts(bytes: &[u8], within: Range<usize>) -> impl Iterator<Item = usize> {
    runs(&bytes[within.clone()], |byte| byte.is_ascii_alphanumeric()).flat_map(move |word| {
        let word = within.start + word.start..within.start + word.end;
        let escape_len = match bytes[..word.start].last() {
            Some(b'\\') => Some(1),
            Some(b'%') => Some(2),
            _ => None,
        };
        let past_escape = escape_len.map(|len| word.start + len).filter(|&at| at < word.end);
        std::iter::once(word.start).chain(past_escape)
    })
}

/// JSON Web Tokens: three segments or more, of which the first is encoded JSON.
pub(super) fn web_tokens(text: &str, found: &mut Vec<Range<usize>>) {
    let mut scanned = 0;
    for Range { start, .. } in occurrences(text, "eyJ") {
        if start < scanned {
            continue;
        }
        let rest = text.split_at(start).1;
        scanned = start + run_len(rest.as_bytes(), |byte| is_word(byte) || byte == b'.');
        let token = rest.split_at(scanned - start).0.trim_end_matches('.');
        if token.len() >= 36 && token.matches('.').count() >= 2 {
            found.push(start..start + token.len());
        }
    }
}

/// A password with characters that a URL should have escaped, as people do write them. A port and
/// path, a variable, and whatever follows an `&` (which a shell would run) stay visible.
fn unescaped_password(url: &[u8]) -> Option<Range<usize>> {
    const LONGEST_BYTES: usize = 128;
    let start = run_len(url, |byte| byte.is_ascii_alphanumeric() || b"-_.%".contains(&byte)) + 1;
    let rest = url.get(start - 1..)?.strip_prefix(b":")?;
    let rest = &rest[..rest.len().min(LONGEST_BYTES)];
    let allowed = |byte| byte != b'@' && (is_inert(byte) || b"$&[]".contains(&byte));
    let (password, after) = rest.split_at(run_len(rest, allowed));
    let is_port = matches!(
        password.get(run_len(password, |byte| byte.is_ascii_digit())),
        Some(b'/' | b'?' | b'#')
    ) && password[0].is_ascii_digit();
    let is_variable = |pair: &[u8]| pair[0] == b'$' && pair[1].is_ascii_uppercase();
    let is_secret = after.starts_with(b"@")
        && !is_port
        && !password.starts_with(b"$")
        && !password.starts_with(b"[")
        && !password.windows(2).any(is_variable);
    is_secret.then(|| start..start + run_len(password, |byte| byte != b'&'))
}

/// The password in `scheme://user:password@host`, or a token that stands there alone.
pub(super) fn url_passwords(text: &str, found: &mut Vec<Range<usize>>) {
    for Range { end: start, .. } in occurrences(text, "://") {
        let rest = &text.as_bytes()[start..];
        // Stopping where the host must end keeps the real host visible.
        let authority = &rest[..run_len(rest, |byte| is_inert(byte) && !b"/?#".contains(&byte))];
        let Some(end) = authority.iter().rposition(|&byte| byte == b'@') else {
            found.extend(unescaped_password(rest).map(|span| start + span.start..start + span.end));
            continue;
        };
        match authority[..end].iter().position(|&byte| byte == b':') {
            Some(colon) if !is_placeholder(&authority[colon + 1..end]) => {
                found.push(start + colon + 1..start + end);
            }
            None if end >= 20 && looks_random(&authority[..end]) => found.push(start..start + end),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_kind_of_token_is_skipped_for_its_length_or_its_bytes() {
        for &(prefix, tail) in SORTED_PREFIXES.iter() {
            assert!(prefix.iter().all(|&byte| IN_TOKEN[usize::from(byte)]));
            let random = b"q7Lm2Xw9Rt4Zk8Vb";
            for len in 0..SHORTEST_TOKEN_BYTES.saturating_sub(prefix.len()) {
                assert_eq!(tail.len_in(&random[..len]), None);
            }
        }
    }
}
