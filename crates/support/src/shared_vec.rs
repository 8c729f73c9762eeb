//! A list that any thread may add to through a shared reference.

use std::ops::Index;

pub struct SharedVec<T> {
    /// The first values, which are quicker to reach.
    settled: Vec<T>,
    /// Boxed since it is large, and a module has many such lists and is moved about.
    added: Box<boxcar::Vec<T>>,
}

impl<T> Default for SharedVec<T> {
    fn default() -> Self {
        Self { settled: Vec::new(), added: Box::default() }
    }
}

impl<T> SharedVec<T> {
    /// Returns its index.
    #[inline]
    pub fn push(&self, value: T) -> usize {
        self.settled.len() + self.added.push(value)
    }

    pub fn count(&self) -> usize {
        self.settled.len() + self.added.count()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.settled.get(index).or_else(|| self.added.get(index - self.settled.len()))
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        match index.checked_sub(self.settled.len()) {
            Some(later) => self.added.get_mut(later),
            None => self.settled.get_mut(index),
        }
    }

    /// Makes all the values so far quick to reach.
    pub fn settle(&mut self) {
        self.settled.reserve(self.added.count());
        self.settled.extend(std::mem::take(&mut *self.added));
    }

    #[inline(never)]
    fn later(&self, index: usize) -> &T {
        &self.added[index - self.settled.len()]
    }
}

impl<T> Index<usize> for SharedVec<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        self.settled.get(index).unwrap_or_else(|| self.later(index))
    }
}
