//! Interning that any thread may do through a shared reference.

use crate::{Id, SharedVec};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::{Mutex, PoisonError};

const SHARDS: usize = 8;

/// Each entry holds its hash, so that growing a table never hashes a value again.
type Shard = Mutex<HashTable<(u32, u32)>>;

/// Gives equal values one id. Ids depend on thread timing: compare them, but never sort by them.
pub struct Interner<K, V> {
    values: SharedVec<V>,
    shards: Box<[Shard; SHARDS]>,
    key: PhantomData<fn(K)>,
}

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self { values: SharedVec::default(), shards: Default::default(), key: PhantomData }
    }
}

impl<K: Id, V: Hash + Eq> Interner<K, V> {
    pub fn intern(&self, value: V) -> K {
        self.intern_by(value, |value| value, |value| value)
    }

    /// Interns a borrowed form, and builds the owned value only when it is new.
    pub fn intern_ref<Q>(&self, value: &Q) -> K
    where
        Q: Hash + Eq + ?Sized,
        V: Borrow<Q> + for<'a> From<&'a Q>,
    {
        self.intern_by::<_, Q>(value, |value| value, V::from)
    }

    fn intern_by<T, Q>(&self, value: T, view: impl Fn(&T) -> &Q, own: impl FnOnce(T) -> V) -> K
    where
        Q: Hash + Eq + ?Sized,
        V: Borrow<Q>,
    {
        let hash = FxBuildHasher.hash_one(view(&value)) as u32;
        let spread = |hash: u32| u64::from(hash) * 0x1_0000_0001;
        let mut table = self.shards[(hash >> 22) as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner);
        let same = |&(other, id): &(u32, u32)| other == hash && self.values[id as usize].borrow() == view(&value);
        if let Some(&(_, id)) = table.find(spread(hash), same) {
            return K::new(id as usize);
        }
        let id = self.values.push(own(value));
        table.insert_unique(spread(hash), (hash, id as u32), |entry| spread(entry.0));
        K::new(id)
    }

    /// Adds a value that no other will ever share an id with.
    pub fn push_distinct(&self, value: V) -> K {
        K::new(self.values.push(value))
    }

    /// Makes the values so far quicker to reach.
    pub fn settle(&mut self) {
        self.values.settle();
    }

    /// One more than the highest id so far.
    pub fn count(&self) -> usize {
        self.values.count()
    }
}

impl<K: Id, V> Index<K> for Interner<K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        &self.values[key.index()]
    }
}
