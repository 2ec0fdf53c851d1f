//! Joins the parts of a payload, which come in any order and may cut a character in two.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::Frame;

/// The most that one frame, or all unfinished payloads together, may hold.
pub(super) const MOST_BYTES: usize = 4 << 20;
const MOST_PARTS: usize = 1024;
const MOST_OPEN: usize = 32;
const PATIENCE: Duration = Duration::from_secs(20);

/// At any bound the stalest payload is dropped. Unacknowledged, it is sent again.
#[derive(Default)]
pub(crate) struct Assembler {
    /// Stalest first.
    open: VecDeque<Partial>,
}

struct Partial {
    id: String,
    sum: usize,
    parts: BTreeMap<usize, Vec<u8>>,
    bytes: usize,
    touched: Instant,
}

impl Assembler {
    /// Takes the frame's part, and gives the whole payload if that completes it.
    pub(crate) fn add(&mut self, frame: &mut Frame, now: Instant) -> Option<Vec<u8>> {
        self.open.retain(|partial| now.duration_since(partial.touched) < PATIENCE);
        let part = frame.take_payload();
        let number = |key, default| frame.header(key).map_or(Some(default), |n| n.parse().ok());
        let (sum, seq): (usize, usize) = (number("sum", 1)?, number("seq", 0)?);
        if seq >= sum || sum > MOST_PARTS {
            return None;
        }
        if sum == 1 {
            return Some(part);
        }
        let id = frame.header("message_id")?;
        let known = self.open.iter().position(|partial| partial.id == id);
        let mut partial = known.and_then(|at| self.open.remove(at)).unwrap_or_else(|| Partial {
            id: id.to_owned(),
            sum,
            parts: BTreeMap::new(),
            bytes: id.len(),
            touched: now,
        });
        partial.touched = now;
        partial.bytes += part.len();
        partial.bytes -= partial.parts.insert(seq, part).map_or(0, |repeated| repeated.len());
        if partial.sum != sum || partial.bytes > MOST_BYTES {
            return None;
        }
        if partial.parts.len() == sum {
            return Some(partial.parts.into_values().collect::<Vec<_>>().concat());
        }
        self.open.push_back(partial);
        while self.open.len() > MOST_OPEN
            || self.open.iter().map(|partial| partial.bytes).sum::<usize>() > MOST_BYTES
        {
            self.open.pop_front();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(id: &str, seq: usize, sum: usize, bytes: &[u8]) -> Frame {
        let frame = Frame::data(bytes).with("message_id", id);
        frame.with("seq", &seq.to_string()).with("sum", &sum.to_string())
    }

    fn completed(frames: impl IntoIterator<Item = Frame>) -> Vec<String> {
        let (mut assembler, now) = (Assembler::default(), Instant::now());
        let payloads = frames.into_iter().filter_map(|mut frame| assembler.add(&mut frame, now));
        payloads.map(|payload| String::from_utf8(payload).unwrap()).collect()
    }

    #[test]
    fn interleaved_and_repeated_parts_join_in_order() {
        let frames = [
            part("a", 1, 2, b"2"),
            part("b", 0, 2, b"x"),
            part("a", 1, 2, b"2"),
            Frame::data(b"whole"),
            part("a", 0, 2, b"1"),
            part("b", 1, 2, b"y"),
        ];
        assert_eq!(completed(frames), ["whole", "12", "xy"]);
    }

    #[test]
    fn impossible_counts_complete_nothing() {
        let frames = [
            part("zero", 0, 0, b"x"),
            part("past", 1, 1, b"x"),
            part("huge", 0, usize::MAX, b"x"),
            Frame::data(b"x").with("sum", "-1"),
            part("changed", 0, 3, b"x"),
            part("changed", 1, 2, b"x"),
        ];
        assert_eq!(completed(frames), [""; 0]);
    }

    #[test]
    fn the_stalest_payload_gives_way_at_each_bound() {
        let halves = (0..=MOST_OPEN).map(|n| part(&n.to_string(), 0, 2, n.to_string().as_bytes()));
        assert_eq!(completed(halves.chain([part("1", 1, 2, b""), part("0", 1, 2, b"")])), ["1"]);

        let big = vec![b'x'; MOST_BYTES / 2];
        let frames = [part("a", 0, 2, &big), part("b", 0, 2, &big), part("a", 1, 2, b"")];
        assert_eq!(completed(frames).len(), 0);
        assert_eq!(completed([part("a", 0, 2, &big), part("a", 1, 2, &big)]).len(), 0);
    }

    #[test]
    fn an_abandoned_payload_is_forgotten() {
        let (mut assembler, now) = (Assembler::default(), Instant::now());
        assembler.add(&mut part("a", 0, 2, b"1"), now);
        assert_eq!(assembler.add(&mut part("a", 1, 2, b"2"), now + PATIENCE), None);
    }
}
