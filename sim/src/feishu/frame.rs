//! The long connection's proto2 frame, coded by hand so that it shares nothing with a client's.

/// One binary WebSocket message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// Field 1, required.
    pub seq_id: u64,
    /// Field 2, required.
    pub log_id: u64,
    /// Field 3, required: the `service_id` of the socket's address.
    pub service: i32,
    /// Field 4, required: 0 for control, 1 for data.
    pub method: i32,
    /// Field 5: keys and values.
    pub headers: Vec<(String, String)>,
    /// Field 6.
    pub payload_encoding: Option<String>,
    /// Field 7.
    pub payload_type: Option<String>,
    /// Field 8.
    pub payload: Option<Vec<u8>>,
    /// Field 9.
    pub log_id_new: Option<String>,
}

impl Frame {
    /// The value of the first header called `key`.
    pub fn header(&self, key: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The bytes on the wire. Required fields are written even when zero.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let numbers = [self.seq_id, self.log_id, self.service as u64, self.method as u64];
        for (field, number) in (1..).zip(numbers) {
            put_varint(&mut out, field << 3);
            put_varint(&mut out, number);
        }
        for (key, value) in &self.headers {
            let mut header = Vec::new();
            put_bytes(&mut header, 1, key.as_bytes());
            put_bytes(&mut header, 2, value.as_bytes());
            put_bytes(&mut out, 5, &header);
        }
        let optional = [
            self.payload_encoding.as_deref().map(str::as_bytes),
            self.payload_type.as_deref().map(str::as_bytes),
            self.payload.as_deref(),
            self.log_id_new.as_deref().map(str::as_bytes),
        ];
        for (field, bytes) in (6..).zip(optional) {
            if let Some(bytes) = bytes {
                put_bytes(&mut out, field, bytes);
            }
        }
        out
    }

    /// Reads a frame, skipping unknown fields.
    ///
    /// # Errors
    /// Says what is malformed, or which required field is missing.
    pub fn decode(mut bytes: &[u8]) -> Result<Self, String> {
        let mut frame = Self::default();
        let mut numbers = [None; 4];
        while !bytes.is_empty() {
            match take_field(&mut bytes)? {
                (field @ 1..=4, Wire::Number(number)) => numbers[field as usize - 1] = Some(number),
                (5, Wire::Bytes(header)) => frame.headers.push(decode_header(header)?),
                (6, Wire::Bytes(text)) => frame.payload_encoding = Some(utf8(text)?),
                (7, Wire::Bytes(text)) => frame.payload_type = Some(utf8(text)?),
                (8, Wire::Bytes(payload)) => frame.payload = Some(payload.to_vec()),
                (9, Wire::Bytes(text)) => frame.log_id_new = Some(utf8(text)?),
                (field @ 0..=9, _) => return Err(format!("field {field} has the wrong wire type")),
                _ => {}
            }
        }
        let required =
            |field: usize| numbers[field - 1].ok_or(format!("required field {field} is missing"));
        frame.seq_id = required(1)?;
        frame.log_id = required(2)?;
        frame.service = required(3)? as i32;
        frame.method = required(4)? as i32;
        Ok(frame)
    }
}

enum Wire<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Fixed,
}

fn decode_header(mut bytes: &[u8]) -> Result<(String, String), String> {
    let (mut key, mut value) = (None, None);
    while !bytes.is_empty() {
        match take_field(&mut bytes)? {
            (1, Wire::Bytes(text)) => key = Some(utf8(text)?),
            (2, Wire::Bytes(text)) => value = Some(utf8(text)?),
            _ => {}
        }
    }
    key.zip(value).ok_or_else(|| "a header's required key or value is missing".into())
}

fn utf8(bytes: &[u8]) -> Result<String, String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| "a string field is not UTF-8".into())
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Result<(u64, Wire<'a>), String> {
    let tag = take_varint(bytes)?;
    let wire = match tag & 7 {
        0 => Wire::Number(take_varint(bytes)?),
        1 => take(bytes, 8).map(|_| Wire::Fixed)?,
        2 => {
            let length = take_varint(bytes)?;
            Wire::Bytes(take(bytes, length)?)
        }
        5 => take(bytes, 4).map(|_| Wire::Fixed)?,
        other => return Err(format!("unknown wire type {other}")),
    };
    Ok((tag >> 3, wire))
}

fn take<'a>(bytes: &mut &'a [u8], length: u64) -> Result<&'a [u8], String> {
    usize::try_from(length)
        .ok()
        .and_then(|length| bytes.split_off(..length))
        .ok_or_else(|| "the frame is cut short".into())
}

fn take_varint(bytes: &mut &[u8]) -> Result<u64, String> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = take(bytes, 1)?[0];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err("a number is longer than ten bytes".into())
}

fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_bytes(out: &mut Vec<u8>, field: u64, bytes: &[u8]) {
    put_varint(out, field << 3 | 2);
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}
