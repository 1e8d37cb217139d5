//! What requests share.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use quipdb::{Error, Filter, Key, Picture, Snapshot, frontend};
use tokio::sync::Semaphore;

use super::activity::Activity;
use super::lanes::Lane;
use super::refusal::Answer;
use crate::scope::Scope;

const THUMBNAIL_CACHE_BYTES: u64 = 64 << 20;
const TYPICAL_THUMBNAIL_BYTES: u64 = 24 << 10;
/// The memory that large uploads share: two of the largest.
const LARGE_UPLOAD_BYTES: usize = 512 << 20;

pub type Shared = State<Arc<Server>>;

pub struct Server {
    /// The newest snapshot that a request has seen, and how often it has changed.
    latest: Mutex<(Snapshot, u64)>,
    /// The keys that are served.
    pub scope: Filter,
    max_megapixels: Option<u32>,
    /// A permit for each byte.
    pub upload_room: Arc<Semaphore>,
    pub activity: Arc<Activity>,
    /// By the digest of the file and the longest side.
    pub rendered: Cache<([u8; 16], u32), Bytes, ByLength>,
    pub lookups: Lane,
    /// Searches that decode nothing. Far more run than there are cores, so a slow one holds up no other.
    pub searches: Lane,
    /// Uploaded pictures.
    pub decodes: Lane,
    /// Searches for crops and copies, which read files and can take long.
    pub comparisons: Lane,
    pub thumbnails: Lane,
    pub duplicates: Lane,
}

#[derive(Clone)]
pub struct ByLength;

impl<K> Weighter<K, Bytes> for ByLength {
    fn weight(&self, _: &K, jpeg: &Bytes) -> u64 {
        jpeg.len() as u64
    }
}

impl Server {
    pub fn new(scope: Scope, activity: Arc<Activity>, max_megapixels: Option<u32>) -> Server {
        let decoders = rayon::current_num_threads().clamp(2, 8);
        let thumbnails = (THUMBNAIL_CACHE_BYTES / TYPICAL_THUMBNAIL_BYTES) as usize;
        Server {
            latest: Mutex::new((scope.snapshot, 0)),
            scope: scope.filter,
            upload_room: Semaphore::new(LARGE_UPLOAD_BYTES).into(),
            max_megapixels,
            activity,
            rendered: Cache::with_weighter(thumbnails, THUMBNAIL_CACHE_BYTES, ByLength),
            lookups: Lane::new("look-ups", 16, 1024),
            searches: Lane::new("searches", 64, 1024),
            decodes: Lane::new("pictures to decode", decoders, 16),
            comparisons: Lane::new("searches for crops or copies", decoders, 16),
            thumbnails: Lane::new("thumbnails", decoders, 1024),
            duplicates: Lane::new("searches for duplicates", 1, 4),
        }
    }

    /// The last commit of any process, and a number that changes with it. It reads the manifest, so
    /// a request sees all that was committed before it came.
    pub fn latest(&self) -> Answer<(Snapshot, u64)> {
        let (snapshot, version) = &mut *self.latest.lock();
        *version += u64::from(snapshot.refresh()?);
        Ok((snapshot.clone(), *version))
    }

    pub fn snapshot(&self) -> Answer<Snapshot> {
        Ok(self.latest()?.0)
    }

    /// A key outside the scope counts as unknown, since the cache has other folders' pictures too.
    pub fn served(&self, key: Key) -> Answer<Key> {
        if frontend::covers(&self.scope, &key) {
            Ok(key)
        } else {
            Err(Error::UnknownKey(key.to_string()).into())
        }
    }

    /// A picture under the server's limit on pixels.
    pub fn picture(&self, bytes: impl Into<Vec<u8>>) -> Picture {
        self.limited(Picture::from_bytes(bytes))
    }

    pub fn limited(&self, picture: Picture) -> Picture {
        self.max_megapixels.into_iter().fold(picture, Picture::with_max_megapixels)
    }
}
