//! Types, attributes and names are stored once for the process, so they are one word each and need no context.

/// Declares a handle to a `$kind` that is compared and hashed by its address.
macro_rules! interned {
    ($(#[$doc:meta])* $name:ident, $kind:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(&'static $kind);

        impl $name {
            fn intern(kind: $kind) -> Self {
                use std::sync::{LazyLock, Mutex, PoisonError};
                static ALL: LazyLock<Mutex<terrace_support::HashSet<&'static $kind>>> = LazyLock::new(Mutex::default);
                let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
                Self(all.get(&kind).copied().unwrap_or_else(|| {
                    let stored: &'static $kind = Box::leak(Box::new(kind));
                    all.insert(stored);
                    stored
                }))
            }

            pub fn kind(self) -> &'static $kind {
                self.0
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self.0, other.0)
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self.0, state)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, out)
            }
        }
    };
}
pub(crate) use interned;

/// A copy of `text` that lasts.
pub fn name(text: &str) -> &'static str {
    crate::Attr::string(text).text()
}
