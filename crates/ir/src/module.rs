//! The module: globals, bodies, and the tables that they share.

use crate::metadata::MetadataTables;
use crate::types::TypeTables;
use crate::*;
use std::sync::{Mutex, MutexGuard, PoisonError};
use terrace_support::{HashMap, IdVec, Interner, Result, id};

/// Gives function bodies on demand, so that those which nothing reaches are never read.
pub trait BodySource: Send + Sync {
    fn read(&self, module: &Module, function: GlobalId) -> Result<Function>;
}

id!(pub CallInfoId, "call");

/// What a call has besides its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallInfo {
    pub function_type: Type,
    pub call_conv: CallConv,
    pub attrs: AttrListId,
    /// Each operand bundle's tag, and how many operands it has.
    pub bundles: Box<[(Str, u32)]>,
}

pub struct Module {
    /// For caches that outlive a query: no other module has this number, and it changes when a global may.
    pub serial: u64,
    pub source_filename: Str,
    pub triple: Str,
    /// The `target datalayout` string that `layout` was parsed from. Set both before asking for any size.
    pub layout_text: Str,
    pub layout: DataLayout,
    pub inline_asm: Vec<u8>,
    pub comdats: IdVec<ComdatId, Comdat>,
    pub named_metadata: Vec<(Str, Vec<Md>)>,
    /// The names of synchronization scopes: the system's, which is empty, `singlethread`, and then the module's own.
    pub sync_scopes: Vec<Str>,
    pub body_source: Option<Box<dyn BodySource>>,
    globals: terrace_support::SharedVec<GlobalEntry>,
    globals_by_name: Mutex<HashMap<Str, GlobalId>>,
    strings: Interner<Str, Box<[u8]>>,
    call_infos: Interner<CallInfoId, CallInfo>,
    pub(crate) types: TypeTables,
    pub(crate) constants: Interner<ConstId, Constant>,
    pub(crate) attr_sets: Interner<AttrSetId, AttrSet>,
    pub(crate) attr_lists: Interner<AttrListId, AttrList>,
    pub(crate) metadata: MetadataTables,
    /// Whether any attribute says that denormal numbers may be taken for zero.
    pub(crate) may_flush_denormals: std::sync::atomic::AtomicBool,
}

struct GlobalEntry {
    global: Global,
    body: Mutex<Option<Box<Function>>>,
    /// Added through a shared reference, so its id depends on thread timing.
    late: bool,
}

impl Str {
    pub const EMPTY: Str = Str(0);
}

fn next_serial() -> u64 {
    static SERIALS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    SERIALS.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Module {
    fn default() -> Self {
        let mut module = Self {
            serial: next_serial(),
            source_filename: Str::EMPTY,
            triple: Str::EMPTY,
            layout_text: Str::EMPTY,
            layout: DataLayout::default(),
            inline_asm: Vec::new(),
            comdats: IdVec::new(),
            named_metadata: Vec::new(),
            sync_scopes: Vec::new(),
            body_source: None,
            globals: Default::default(),
            globals_by_name: Mutex::default(),
            strings: Interner::default(),
            call_infos: Interner::default(),
            types: TypeTables::default(),
            constants: Interner::default(),
            attr_sets: Interner::default(),
            attr_lists: Interner::default(),
            metadata: MetadataTables::default(),
            may_flush_denormals: false.into(),
        };
        // The empty string, set and list come first, so that each has id 0.
        module.sync_scopes = vec![module.intern(b""), module.intern(b"singlethread")];
        module.make_attr_set(Vec::new());
        module.make_attr_list(AttrList::default());
        module
    }
}

impl Module {
    pub fn intern(&self, text: &[u8]) -> Str {
        self.strings.intern_ref(text)
    }

    #[inline]
    pub fn str(&self, id: Str) -> &[u8] {
        &self.strings[id]
    }

    pub fn make_call_info(&self, info: CallInfo) -> CallInfoId {
        self.call_infos.intern(info)
    }

    #[inline]
    pub fn call_info(&self, id: CallInfoId) -> &CallInfo {
        &self.call_infos[id]
    }

    /// Adds a global at the end of the module. The caller sees to it that its name is not taken.
    pub fn add_global(&mut self, global: Global) -> GlobalId {
        let name = global.name;
        let id = GlobalId(self.globals.push(GlobalEntry { global, body: Mutex::default(), late: false }) as u32);
        if name != Str::EMPTY {
            lock(&self.globals_by_name).insert(name, id);
        }
        id
    }

    /// Like [`add_global`](Self::add_global), but `None` if the name is taken.
    pub fn try_add_global(&mut self, global: Global) -> Option<GlobalId> {
        let is_taken = lock(&self.globals_by_name).contains_key(&global.name);
        (!is_taken).then(|| self.add_global(global))
    }

    /// The global with this name, which any thread may add if it is missing. Those added so come last, in the order
    /// of their names, so `make` must give the same global whichever thread gets there first.
    pub fn get_or_add_global(&self, name: &[u8], make: impl FnOnce(Str) -> Global) -> GlobalId {
        let name = self.intern(name);
        *lock(&self.globals_by_name).entry(name).or_insert_with(|| {
            GlobalId(self.globals.push(GlobalEntry { global: make(name), body: Mutex::default(), late: true }) as u32)
        })
    }

    /// The function with this name, declared with `function_type` if it is missing.
    pub fn declare_function(&self, name: &str, function_type: Type) -> GlobalId {
        let kind = GlobalKind::Function(FunctionInfo::default());
        self.get_or_add_global(name.as_bytes(), |name| Global::new(name, function_type, kind))
    }

    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        lock(&self.globals_by_name).get(&self.intern(name)).copied()
    }

    pub fn rename_global(&mut self, id: GlobalId, name: Str) {
        let old = std::mem::replace(&mut self.global_mut(id).name, name);
        let mut by_name = lock(&self.globals_by_name);
        by_name.remove(&old);
        by_name.extend((name != Str::EMPTY).then_some((name, id)));
    }

    #[inline]
    pub fn global(&self, id: GlobalId) -> &Global {
        &self.globals[id.0 as usize].global
    }

    /// To change the name, use [`rename_global`](Self::rename_global).
    pub fn global_mut(&mut self, id: GlobalId) -> &mut Global {
        self.serial = next_serial();
        &mut self.globals.get_mut(id.0 as usize).expect("a global of this module").global
    }

    #[inline]
    pub fn global_name(&self, id: GlobalId) -> &[u8] {
        self.str(self.global(id).name)
    }

    /// A global's name for a message, with control characters escaped; its id if it has no name.
    pub fn shown_name(&self, id: GlobalId) -> String {
        match self.global_name(id) {
            [] => id.0.to_string(),
            name => String::from_utf8_lossy(name).escape_debug().to_string(),
        }
    }

    /// Makes what the module holds so far quicker to reach. Call it before much work through a shared reference.
    pub fn settle(&mut self) {
        self.globals.settle();
        self.strings.settle();
        self.call_infos.settle();
        self.constants.settle();
        self.attr_sets.settle();
        self.attr_lists.settle();
        self.types.settle();
    }

    /// One more than the highest id so far.
    pub fn global_count(&self) -> usize {
        self.globals.count()
    }

    /// The globals that are not removed, in an order that does not depend on threads.
    pub fn globals(&self) -> Vec<GlobalId> {
        let present = (0..self.globals.count())
            .filter_map(|id| Some((id, self.globals.get(id)?)))
            .filter(|(_, entry)| !entry.global.removed);
        let mut ids: Vec<_> = present.map(|(index, _)| GlobalId(index as u32)).collect();
        ids.sort_by_key(|&id| self.globals[id.0 as usize].late.then(|| self.global_name(id)));
        ids
    }

    /// Those of [`globals`](Self::globals) that have a body.
    pub fn defined_functions(&self) -> Vec<GlobalId> {
        let mut ids = self.globals();
        ids.retain(|&id| self.global(id).as_function().is_some_and(|function| function.defined));
        ids
    }

    /// Moves a defined function's body out of the module, reading it first if need be.
    pub fn take_body(&self, id: GlobalId) -> Result<Function> {
        if let Some(body) = lock(&self.globals[id.0 as usize].body).take() {
            return Ok(*body);
        }
        self.body_source.as_ref().expect("a defined function has a body or a source").read(self, id)
    }

    pub fn set_body(&self, id: GlobalId, body: Function) {
        *lock(&self.globals[id.0 as usize].body) = Some(Box::new(body));
    }

    /// Like [`with_body`](Self::with_body), but a body that had not been read yet is not kept.
    pub fn glance_at_body<R>(&self, id: GlobalId, work: impl FnOnce(&Function) -> R) -> Result<R> {
        let is_stored = lock(&self.globals[id.0 as usize].body).is_some();
        if is_stored { self.with_body(id, |body| work(body)) } else { self.take_body(id).map(|body| work(&body)) }
    }

    /// Lends a defined function's body to `work`. Only one thread at a time may do so for each function.
    pub fn with_body<R>(&self, id: GlobalId, work: impl FnOnce(&mut Function) -> R) -> Result<R> {
        let mut body = self.take_body(id)?;
        let result = work(&mut body);
        self.set_body(id, body);
        Ok(result)
    }
}
