//! Fenced code blocks.

use super::Part;
use super::size::{fitting_len, good_cut};

/// The languages that Feishu documents, each with the other names that agents give it.
const LANGUAGES: [&str; 16] = [
    "bash sh zsh",
    "c h",
    "cpp c++ cc cxx hpp",
    "diff patch",
    "go golang",
    "java",
    "javascript js jsx mjs cjs",
    "json jsonc json5 jsonl",
    "plain_text text txt plaintext",
    "python py python3",
    "rust rs",
    "shell console",
    "sql mysql postgresql sqlite",
    "toml",
    "typescript ts tsx",
    "yaml yml",
];

/// Up to this length, every piece of a block gets the same fence.
const LONGEST_SHARED_FENCE: usize = 16;

/// CommonMark source for a code block, whatever `code` holds.
pub fn fenced(language: &str, code: &str) -> String {
    let language = if is_language_name(language) { language } else { "" };
    enclose(fence_len(code), language, code)
}

pub(super) fn is_language_name(info: &str) -> bool {
    info.len() <= 20 && info.chars().all(|c| c.is_ascii_alphanumeric() || "+#_-".contains(c))
}

fn enclose(fence_len: usize, language: &str, code: &str) -> String {
    let fence = "`".repeat(fence_len);
    let line_end = if code.is_empty() || code.ends_with('\n') { "" } else { "\n" };
    format!("{fence}{language}\n{code}{line_end}{fence}")
}

fn fence_len(code: &str) -> usize {
    let longest_run = code.as_bytes().split(|&byte| byte != b'`').map(<[u8]>::len).max();
    longest_run.unwrap_or(0).max(2) + 1
}

/// How the pieces of one code block are opened and closed.
pub(super) struct Fence {
    language: &'static str,
    len: usize,
}

impl Fence {
    pub(super) fn new(info: &str, code: &str) -> Self {
        let name = info.split([' ', ',', ':']).next().unwrap_or(info);
        let known = LANGUAGES
            .iter()
            .find(|names| names.split(' ').any(|known| known.eq_ignore_ascii_case(name)));
        let language = known.and_then(|names| names.split(' ').next()).unwrap_or("");
        Self { language, len: fence_len(code) }
    }

    /// As much of `code` as fits in `room_bytes`, as a whole block, and how many bytes that took.
    pub(super) fn take(&self, code: &str, room_bytes: usize) -> (Part, usize) {
        let shared = self.len <= LONGEST_SHARED_FENCE;
        let room_bytes =
            room_bytes.saturating_sub(self.language.len() + 2 * LONGEST_SHARED_FENCE + 6);
        // Each of the two fences may otherwise be as long as the piece between them.
        let limit = fitting_len(code, if shared { room_bytes } else { room_bytes / 3 });
        let last_line_end = code.split_at(limit).0.rfind('\n').filter(|_| limit < code.len());
        let (piece, _) =
            code.split_at(last_line_end.map_or_else(|| good_cut(code, limit), |at| at + 1));
        let markdown =
            enclose(if shared { self.len } else { fence_len(piece) }, self.language, piece);
        (Part { markdown, plain: piece.strip_suffix('\n').unwrap_or(piece).into() }, piece.len())
    }
}
