//! Decompresses request bodies.

use std::io::Read;

use flate2::bufread::{GzDecoder, ZlibDecoder};
use http::HeaderValue;

use crate::protocol::{Error, ErrorKind, Result};

/// How many bytes are decompressed between checks of the limits.
const DECOMPRESS_STEP: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Deflate,
}

impl Compression {
    /// Reads the value of `Content-Encoding` or `grpc-encoding`. `None` means no compression.
    pub(super) fn named(name: Option<&HeaderValue>) -> Result<Option<Self>> {
        let Some(name) = name else { return Ok(None) };
        match name.as_bytes().trim_ascii().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Self::Gzip)),
            b"deflate" => Ok(Some(Self::Deflate)),
            _ => {
                let message = format!("cannot read a body encoded as {name:?}: use gzip, deflate or none");
                Err(Error::new(ErrorKind::ContentTypeNotSupported, message))
            }
        }
    }

    /// Appends the decompressed bytes to `out`. `admit` is given the length after each step, and can stop it with
    /// an error.
    pub(super) fn decompress(
        self,
        mut compressed: &[u8],
        out: &mut Vec<u8>,
        mut admit: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let (name, mut reader): (_, Box<dyn Read>) = match self {
            Self::Gzip => ("gzip", Box::new(GzDecoder::new(&mut compressed))),
            Self::Deflate => ("deflate", Box::new(ZlibDecoder::new(&mut compressed))),
        };
        let broken = |error| Error::new(ErrorKind::Parse, format!("the body is not valid {name}: {error}"));
        while reader.by_ref().take(DECOMPRESS_STEP).read_to_end(out).map_err(broken)? > 0 {
            admit(out.len())?;
        }
        drop(reader);
        // gzip allows more streams to follow. They are refused, since each costs time even if it is empty.
        let more = || {
            Error::new(ErrorKind::Parse, format!("the body goes on after its {name} stream: send only one"))
        };
        if compressed.is_empty() { Ok(()) } else { Err(more()) }
    }
}
