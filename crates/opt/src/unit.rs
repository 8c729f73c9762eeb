//! What a pass works on: one function, with the analyses of its graph and what it may know of other functions.

use crate::Level;
use crate::instrument::Sanitizer;
use crate::profiled::Guidance;
use crate::program::Callees;
use crate::remarks::Notes;
use std::rc::Rc;
pub use terrace_analysis::Flow;
use terrace_analysis::{Aliases, PointsTo, Solver};
use terrace_ir::{Attr, AttrPlace, Function, Module};
use terrace_target::{Costs, Target};

pub struct Unit<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    pub level: Level,
    pub callees: Callees<'a>,
    /// Only the required passes may run.
    pub is_exempt: bool,
    /// Set by a pass whose changes have given the simplifier nothing new.
    pub has_only_tidied: bool,
    pub notes: Notes<'a>,
    pub points_to: Option<Solver>,
    pub target: Option<&'a dyn Target>,
    pub guidance: Guidance,
    /// The one that runs after the passes.
    pub sanitizer: Option<Sanitizer>,
    flow: Option<(u32, Rc<Flow>)>,
}

impl<'a> Unit<'a> {
    pub fn new(module: &'a Module, function: &'a mut Function, level: Level, callees: Callees<'a>) -> Self {
        let attrs = function.attrs(module, AttrPlace::Function);
        Self {
            module,
            is_exempt: attrs.has(Attr::OptNone) || attrs.has(Attr::Naked),
            function,
            level,
            callees,
            has_only_tidied: false,
            notes: Notes::default(),
            points_to: None,
            target: None,
            guidance: Guidance::None,
            sanitizer: None,
            flow: None,
        }
    }

    /// The graph as it is now. Unreachable blocks are deleted first, so no pass meets one.
    pub fn flow(&mut self) -> Rc<Flow> {
        if let Some((version, flow)) = &self.flow
            && *version == self.function.graph_version()
        {
            return flow.clone();
        }
        let flow = Rc::new(Flow::new(self.function));
        self.function.delete_blocks_outside(flow.cfg.order());
        self.flow = Some((self.function.graph_version(), flow.clone()));
        flow
    }

    /// Fresh alias analysis for the function as it is now.
    pub fn aliases(&self) -> Aliases {
        Aliases::with(self.points_to.map(|solver| PointsTo::new(self.module, self.function, solver)))
    }

    /// `None` if vectors are not to be made.
    pub fn costs(&self) -> Option<Box<dyn Costs>> {
        self.target.filter(|_| self.level != Level::O1)?.costs(self.module, self.function)
    }

    pub fn has_attr(&self, attr: Attr) -> bool {
        self.function.attrs(self.module, AttrPlace::Function).has(attr)
    }

    /// Whether a profile has found much of the program's work here.
    pub fn is_hot(&self) -> bool {
        self.guidance.heat().is_some() && self.has_attr(Attr::Hot)
    }

    /// Whether a sanitizer will check each access, and should see only those that the program makes.
    pub fn is_sanitized(&self) -> bool {
        // No attribute asks for the data-flow sanitizer.
        self.has_attr(Attr::SanitizeAddress)
            || self.has_attr(Attr::SanitizeMemory)
            || self.sanitizer == Some(Sanitizer::DataFlow)
    }

    /// Whether a loop may get versions, chosen by a frozen copy of a condition that it tests. To the memory sanitizer,
    /// a frozen value is initialized, so it would miss the fault.
    pub fn may_version_loops(&self) -> bool {
        !self.prefers_small_code() && !self.has_attr(Attr::SanitizeMemory)
    }

    pub fn prefers_small_code(&self) -> bool {
        self.level == Level::Os || self.has_attr(Attr::OptSize) || self.has_attr(Attr::MinSize)
    }
}
