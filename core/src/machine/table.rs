//! Rows in memory that record their own writes, so memory and disk cannot drift apart.
//! A finished row loses its body, and only finished rows are ever evicted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::Timestamp;
use crate::ports::{BodyWrite, Row, Write};

/// A kind of stored row. Changing its serialised form changes the store's format.
pub(crate) trait Record: Serialize + DeserializeOwned {
    type Id: Ord + Clone + Display + DeserializeOwned;
    /// What people wrote, kept apart so that it can be erased.
    type Body: Serialize + DeserializeOwned;
    const PREFIX: &'static str;

    fn finished_at(&self) -> Option<Timestamp>;
}

/// A stored row that this version cannot read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a stored row of the kind `{0}` cannot be read")]
pub struct UnreadableRow(pub(crate) String);

impl UnreadableRow {
    pub(crate) fn of(row: &Row) -> Self {
        Self(row.key.split('/').next().unwrap_or_default().to_owned())
    }
}

/// How a row stood before this step.
#[derive(Debug)]
struct Before {
    finished_at: Option<Timestamp>,
    had_body: bool,
    body_changed: bool,
}

pub(crate) struct Table<R: Record> {
    rows: BTreeMap<R::Id, R>,
    bodies: BTreeMap<R::Id, R::Body>,
    finished: BTreeSet<(Timestamp, R::Id)>,
    touched: BTreeMap<R::Id, Before>,
}

impl<R: Record> Default for Table<R> {
    fn default() -> Self {
        Self {
            rows: BTreeMap::new(),
            bodies: BTreeMap::new(),
            finished: BTreeSet::new(),
            touched: BTreeMap::new(),
        }
    }
}

impl<R: Record> Table<R> {
    /// Takes `row` if it belongs to this table.
    pub(crate) fn load(&mut self, row: &Row) -> Result<bool, UnreadableRow> {
        let Some(id) = row.key.strip_prefix(R::PREFIX) else { return Ok(false) };
        let read = || {
            let as_text = || {
                serde::Deserialize::deserialize(
                    IntoDeserializer::<value::Error>::into_deserializer(id),
                )
            };
            let id: R::Id = as_text().ok().or_else(|| serde_json::from_str(id).ok())?;
            let record: R = serde_json::from_slice(&row.value).ok()?;
            let body =
                row.body.as_deref().map(serde_json::from_slice::<R::Body>).transpose().ok()?;
            Some((id, record, body))
        };
        let (id, record, body) = read().ok_or_else(|| UnreadableRow::of(row))?;
        self.finished.extend(record.finished_at().map(|at| (at, id.clone())));
        self.bodies.extend(body.map(|body| (id.clone(), body)));
        self.rows.insert(id, record);
        Ok(true)
    }

    /// Refuses loaded rows that read well but do not fit the others.
    pub(crate) fn require(&self, fits: impl Fn(&R::Id, &R) -> bool) -> Result<(), UnreadableRow> {
        let sound = self.iter().all(|(id, row)| fits(id, row));
        sound.then_some(()).ok_or_else(|| UnreadableRow(R::PREFIX.trim_end_matches('/').into()))
    }

    pub(crate) fn get(&self, id: &R::Id) -> Option<&R> {
        self.rows.get(id)
    }

    pub(crate) fn body(&self, id: &R::Id) -> Option<&R::Body> {
        self.bodies.get(id)
    }

    /// Costs the whole table, so it is for start-up and the daily sweep.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&R::Id, &R)> {
        self.rows.iter()
    }

    /// The ids of the rows that `wanted` picks, at the cost of [`iter`](Self::iter).
    pub(crate) fn ids_where(&self, wanted: impl Fn(&R) -> bool) -> Vec<R::Id> {
        self.iter().filter(|(_, row)| wanted(row)).map(|(id, _)| id.clone()).collect()
    }

    /// How many rows were unfinished when this step began, plus those it added.
    pub(crate) fn unfinished(&self) -> usize {
        self.rows.len().saturating_sub(self.finished.len())
    }

    fn touch(&mut self, id: &R::Id) -> &mut Before {
        self.touched.entry(id.clone()).or_insert_with(|| Before {
            finished_at: self.rows.get(id).and_then(R::finished_at),
            had_body: self.bodies.contains_key(id),
            body_changed: false,
        })
    }

    /// The row is written at the end of the step, whether or not the caller changes it.
    pub(crate) fn edit(&mut self, id: &R::Id) -> Option<&mut R> {
        self.rows.get(id)?;
        self.touch(id);
        self.rows.get_mut(id)
    }

    pub(crate) fn edit_body(&mut self, id: &R::Id) -> Option<&mut R::Body> {
        self.bodies.get(id)?;
        self.touch(id).body_changed = true;
        self.bodies.get_mut(id)
    }

    pub(crate) fn put(&mut self, id: R::Id, row: R) {
        self.touch(&id);
        self.rows.insert(id, row);
    }

    pub(crate) fn put_body(&mut self, id: R::Id, body: R::Body) {
        self.touch(&id).body_changed = true;
        self.bodies.insert(id, body);
    }

    pub(crate) fn take_body(&mut self, id: &R::Id) -> Option<R::Body> {
        self.bodies.get(id)?;
        self.touch(id);
        self.bodies.remove(id)
    }

    pub(crate) fn remove(&mut self, id: &R::Id) -> Option<R> {
        self.rows.get(id)?;
        if let Some(at) = self.touch(id).finished_at {
            self.finished.remove(&(at, id.clone()));
        }
        self.rows.remove(id)
    }

    /// Removes the oldest finished rows while they ended before `horizon` or the table is over `cap`.
    pub(crate) fn evict(&mut self, horizon: Timestamp, cap: usize) -> Vec<(R::Id, R)> {
        let mut evicted = Vec::new();
        while let Some((at, id)) = self.finished.first().cloned() {
            if at >= horizon && self.rows.len() <= cap {
                break;
            }
            self.finished.pop_first();
            // The index lags within a step, so the row may have been reopened.
            if self.rows.get(&id).and_then(R::finished_at) == Some(at) {
                evicted.extend(self.remove(&id).map(|row| (id, row)));
            }
        }
        evicted
    }

    /// Turns what this step touched into writes.
    pub(crate) fn flush(&mut self, writes: &mut Vec<Write>) {
        for (id, before) in std::mem::take(&mut self.touched) {
            let key = format!("{}{id}", R::PREFIX);
            if let Some(at) = before.finished_at {
                self.finished.remove(&(at, id.clone()));
            }
            let Some(row) = self.rows.get(&id) else {
                self.bodies.remove(&id);
                writes.push(Write::Delete(key));
                continue;
            };
            if let Some(at) = row.finished_at() {
                self.bodies.remove(&id);
                self.finished.insert((at, id.clone()));
            }
            let body = match self.bodies.get(&id) {
                Some(body) if before.body_changed => BodyWrite::Set(encode(body).into()),
                None if before.had_body => BodyWrite::Erase,
                Some(_) | None => BodyWrite::Keep,
            };
            writes.push(Write::Put { key, value: encode(row), body });
        }
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value)
        .expect("rows hold only strings, numbers and paths checked to be UTF-8")
}
