//! The shop of `examples/customer-service`, and agents that call it through a guard. The manifest
//! and the data are links to the example's own files, which `cargo package` copies in.

mod agents;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::{Json, Router};
use serde_json::{Map, Value, json};

pub use self::agents::ShopAgents;
use crate::feishu::USER;
use crate::feishu::net::{Background, Port};
use crate::feishu::world::secret;

type Row = Map<String, Value>;

#[derive(serde::Deserialize)]
struct Table {
    /// The column that a row is found by.
    id: String,
    rows: Vec<Row>,
}

type Tables = BTreeMap<String, Table>;

/// The running shop. It serves from a thread of its own until it is dropped.
pub struct Shop {
    manifest: String,
    key: String,
    _server: Background,
}

impl Shop {
    /// The name of the secret that the manifest sends to the shop.
    pub const SECRET: &str = "shop_key";

    /// Serves it on a free loopback port.
    ///
    /// # Errors
    /// If the system has no port or thread to give.
    pub fn start() -> io::Result<Self> {
        let (port, key) = (Port::bind(0)?, secret());
        let manifest = include_str!("tools.yaml")
            .replace("127.0.0.1:7311", &port.address.to_string())
            .replace("oncall: {}", &format!("oncall: {{ open_id: {USER} }}"));
        let tables: Tables = serde_json::from_str(include_str!("shop.json"))?;
        let state = Arc::new((format!("Bearer {key}"), Mutex::new(tables)));
        let router = Router::new().fallback(serve).with_state(state);
        Ok(Self { manifest, key, _server: Background::spawn(port.serve(router))? })
    }

    /// The example's manifest, pointing at this shop, with [`USER`] as the approver `oncall`.
    pub fn manifest(&self) -> &str {
        &self.manifest
    }

    /// The value of [`SECRET`](Self::SECRET).
    pub fn key(&self) -> &str {
        &self.key
    }
}

async fn serve(
    State(shop): State<Arc<(String, Mutex<Tables>)>>,
    Query(query): Query<BTreeMap<String, String>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != shop.0) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"error": "wrong key"})));
    }
    // A latency chart of an API that takes no time would show nothing.
    tokio::time::sleep(Duration::from_millis(fastrand::u64(2..12).pow(2))).await;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let mut tables = shop.1.lock().unwrap_or_else(PoisonError::into_inner);
    match answer(&mut tables, &method, uri.path(), query, body) {
        Some(found) => (StatusCode::OK, Json(found)),
        None => (StatusCode::NOT_FOUND, Json(json!({"error": "not found"}))),
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn answer(
    tables: &mut Tables,
    method: &Method,
    path: &str,
    mut query: BTreeMap<String, String>,
    mut body: Row,
) -> Option<Value> {
    let mut segments = path.split('/').skip(1);
    let Table { id, rows } = tables.get_mut(segments.next()?)?;
    if method == Method::POST {
        body.insert(id.clone(), format!("R{}", rows.len() + 1).into());
        body.insert("status".into(), "open".into());
        rows.push(body.clone());
        return Some(body.into());
    }
    let holds = |row: &Row, column: &str, value: &str| {
        row.get(column).is_some_and(|it| text_of(it) == value)
    };
    if let Some(wanted) = segments.next() {
        let row = rows.iter_mut().find(|row| holds(row, id, wanted))?;
        row.extend(body);
        if method == Method::DELETE {
            row.insert("status".into(), "cancelled".into());
        }
        return Some(json!(row));
    }
    let limit = query.remove("limit").and_then(|it| it.parse().ok()).unwrap_or(usize::MAX);
    let words = query.remove("query").unwrap_or_default().to_lowercase();
    let matching = rows.iter().filter(|row| {
        query.iter().all(|(column, value)| holds(row, column, value))
            && json!(row).to_string().to_lowercase().contains(&words)
    });
    Some(matching.take(limit).cloned().collect())
}
