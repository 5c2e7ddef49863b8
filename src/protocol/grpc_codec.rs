//! tonic's protobuf codec with smaller buffers.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstDecoder, ProstEncoder};

/// tonic gives each direction of each call 8 KiB, and an open stream has four of them for events of 200 bytes. A buffer
/// grows to fit its message.
const FIRST_BUFFER: usize = 1 << 10;

/// tonic's default: messages that are ready go out together, up to this size.
const YIELD_THRESHOLD: usize = 32 << 10;

/// The generated clients and servers use it. It encodes `T` and decodes `U`.
pub(crate) struct GrpcCodec<T, U>(PhantomData<(T, U)>);

impl<T, U> Default for GrpcCodec<T, U> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Message + 'static, U: Message + Default + 'static> Codec for GrpcCodec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = ProstDecoder<U>;

    fn encoder(&mut self) -> ProstEncoder<T> {
        ProstEncoder::new(BufferSettings::new(FIRST_BUFFER, YIELD_THRESHOLD))
    }

    fn decoder(&mut self) -> ProstDecoder<U> {
        ProstDecoder::new(BufferSettings::new(FIRST_BUFFER, YIELD_THRESHOLD))
    }
}
