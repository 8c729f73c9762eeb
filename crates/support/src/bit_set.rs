//! A set of ids, one bit each.

use crate::Id;
use std::marker::PhantomData;

/// A set of ids that grows as needed.
#[derive(Clone, Debug)]
pub struct BitSet<K> {
    words: Vec<u64>,
    key: PhantomData<fn(K)>,
}

impl<K> Default for BitSet<K> {
    fn default() -> Self {
        Self { words: Vec::new(), key: PhantomData }
    }
}

impl<K: Id> BitSet<K> {
    pub fn with_capacity(ids: usize) -> Self {
        Self { words: vec![0; ids.div_ceil(64)], key: PhantomData }
    }

    #[inline]
    pub fn contains(&self, key: K) -> bool {
        self.words.get(key.index() / 64).is_some_and(|word| word >> (key.index() % 64) & 1 != 0)
    }

    /// Returns whether `key` is new.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        let (index, bit) = (key.index() / 64, 1 << (key.index() % 64));
        if index >= self.words.len() {
            self.words.resize(index + 1, 0);
        }
        let fresh = self.words[index] & bit == 0;
        self.words[index] |= bit;
        fresh
    }

    /// Returns whether `key` was there.
    #[inline]
    pub fn remove(&mut self, key: K) -> bool {
        let present = self.contains(key);
        if present {
            self.words[key.index() / 64] &= !(1 << (key.index() % 64));
        }
        present
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// The members in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = K> {
        self.words.iter().enumerate().flat_map(|(index, &word)| {
            std::iter::successors(Some(word), |&rest| Some(rest & rest.wrapping_sub(1)))
                .take_while(|&rest| rest != 0)
                .map(move |rest| K::new(index * 64 + rest.trailing_zeros() as usize))
        })
    }
}
