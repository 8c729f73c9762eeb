//! Typed 32-bit ids, and flat tables indexed by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A typed index into a flat table. Declare one with [`id!`](crate::id).
pub trait Id: Copy + Eq {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an id type, with the prefix that it shows in debug output: `id!(pub Block, "b")`.
///
/// `NONE` marks absence in dense columns, where an `Option` would double the size.
#[macro_export]
macro_rules! id {
    ($(#[$meta:meta])* $vis:vis $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis struct $name(pub u32);

        impl $name {
            pub const NONE: Self = Self(u32::MAX);

            /// This id, unless it is `NONE`.
            #[inline]
            pub fn some(self) -> Option<Self> {
                (self != Self::NONE).then_some(self)
            }
        }

        impl $crate::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self::NONE
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.some() {
                    Some(id) => write!(out, concat!($prefix, "{}"), id.0),
                    None => out.write_str("none"),
                }
            }
        }
    };
}

impl Id for u32 {
    #[inline]
    fn new(index: usize) -> Self {
        index as u32
    }

    #[inline]
    fn index(self) -> usize {
        self as usize
    }
}

/// A `Vec` that only one kind of id can index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdVec<K, V> {
    pub raw: Vec<V>,
    key: PhantomData<fn(K)>,
}

impl<K, V> Default for IdVec<K, V> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<K, V> From<Vec<V>> for IdVec<K, V> {
    fn from(raw: Vec<V>) -> Self {
        Self { raw, key: PhantomData }
    }
}

impl<K, V> FromIterator<V> for IdVec<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<K: Id, V> IdVec<K, V> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }

    pub fn filled(value: V, len: usize) -> Self
    where
        V: Clone,
    {
        vec![value; len].into()
    }

    #[inline]
    pub fn push(&mut self, value: V) -> K {
        self.raw.push(value);
        K::new(self.raw.len() - 1)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.raw.get(key.index())
    }

    /// The entry for `key` in a side table that may be shorter than the table it describes.
    #[inline]
    pub fn get_or_default(&self, key: K) -> V
    where
        V: Copy + Default,
    {
        self.get(key).copied().unwrap_or_default()
    }

    /// The entry for `key`, after growing the table with defaults as far as needed.
    #[inline]
    pub fn entry(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        if key.index() >= self.raw.len() {
            self.raw.resize_with(key.index() + 1, V::default);
        }
        &mut self[key]
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone + use<K, V> {
        (0..self.raw.len()).map(K::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> + ExactSizeIterator {
        self.raw.iter().enumerate().map(|(index, value)| (K::new(index), value))
    }
}

impl<K: Id, V> Index<K> for IdVec<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.raw[key.index()]
    }
}

impl<K: Id, V> IndexMut<K> for IdVec<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.raw[key.index()]
    }
}
