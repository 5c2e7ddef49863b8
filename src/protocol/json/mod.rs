//! Reading and writing the protocol's JSON.

pub(crate) mod fields;
#[cfg(test)]
mod tests;
mod writer;

use serde::Deserialize;

use super::{Error, ErrorKind, Result};
pub(crate) use writer::write;

/// Parses `text`. Broken JSON is a parse error; a wrong type is invalid params that name the field.
pub(crate) fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        if !error.is_data() {
            return Error::new(ErrorKind::Parse, format!("invalid JSON: {error}"));
        }
        // Tracking the path allocates for every key, so only bad input pays for it.
        let mut again = serde_json::Deserializer::from_str(text);
        let path = serde_path_to_error::deserialize::<_, T>(&mut again).err().map(|e| e.path().to_string());
        Error::invalid(path.filter(|path| path != ".").unwrap_or_else(|| "request".to_owned()), error)
    })
}

/// The text of a JSON body, without the byte order mark that some editors save.
pub(crate) fn text(body: &[u8]) -> Result<&str> {
    super::text::utf8(body).map_err(|why| Error::new(ErrorKind::Parse, format!("the body {why}")))
}
