//! Call stacks as numbers: a tree in which each stack is a node under that of its caller.

use itt_trace::{FunctionKey, Label};
use rustc_hash::FxHashMap;

use crate::names::Names;

/// Past these, a new stack keeps only its innermost steps.
const MAX_NODES: usize = 200_000;
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

impl Node {
    pub const ROOT: Node = Node(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    Task(Label),
    Function(FunctionKey),
    /// Ends the stack of a thread that was not running.
    Blocked,
    /// Stands for callers that are left out.
    Elided,
}

pub struct Stacks {
    /// The parent and last step of each node.
    nodes: Vec<(Node, Step)>,
    children: FxHashMap<(Node, Step), Node>,
}

impl Default for Stacks {
    fn default() -> Stacks {
        Stacks { nodes: vec![(Node::ROOT, Step::Elided)], children: FxHashMap::default() }
    }
}

impl Stacks {
    /// `depth` is the number of tasks in `parent`.
    #[inline]
    pub fn task(&mut self, parent: Node, depth: usize, label: Label) -> Node {
        match self.children.get(&(parent, Step::Task(label))) {
            Some(&node) => node,
            None if depth == 0 || depth < MAX_DEPTH && self.nodes.len() < MAX_NODES => {
                self.child(parent, Step::Task(label))
            }
            None => self.path([Step::Elided, Step::Task(label)]),
        }
    }

    /// `stack` is innermost first.
    pub fn sampled(&mut self, stack: &[FunctionKey], blocked: bool, names: &Names) -> Node {
        let room = if self.nodes.len() < MAX_NODES { MAX_DEPTH } else { 0 };
        self.innermost(stack, room, blocked, names)
    }

    /// The stack without the callers that make no difference to who is blamed.
    pub fn shortened(&mut self, node: Node, names: &Names) -> Node {
        let last = self.steps(node).next();
        match last {
            None => node,
            Some(step @ Step::Task(_)) if self.nodes[node.index()].0 != Node::ROOT => {
                self.path([Step::Elided, step])
            }
            Some(Step::Task(_)) => node,
            Some(step) => self.innermost(&self.functions(node), 0, step == Step::Blocked, names),
        }
    }

    fn innermost(&mut self, stack: &[FunctionKey], room: usize, blocked: bool, names: &Names) -> Node {
        let needed = names.blame(stack).map_or(0, |(_, system)| system.len() + 1);
        let kept = &stack[..stack.len().min(room.max(needed))];
        let elided = (kept.len() < stack.len() || stack.is_empty()).then_some(Step::Elided);
        let functions = kept.iter().rev().map(|&function| Step::Function(function));
        self.path(elided.into_iter().chain(functions).chain(blocked.then_some(Step::Blocked)))
    }

    fn path(&mut self, steps: impl IntoIterator<Item = Step>) -> Node {
        steps.into_iter().fold(Node::ROOT, |parent, step| self.child(parent, step))
    }

    fn child(&mut self, parent: Node, step: Step) -> Node {
        *self.children.entry((parent, step)).or_insert_with(|| {
            self.nodes.push((parent, step));
            Node(self.nodes.len() as u32 - 1)
        })
    }

    /// Innermost first, as are the tasks and functions.
    pub fn steps(&self, mut node: Node) -> impl Iterator<Item = Step> {
        std::iter::from_fn(move || {
            let (parent, step) = self.nodes[node.index()];
            (std::mem::replace(&mut node, parent) != Node::ROOT).then_some(step)
        })
    }

    pub fn tasks(&self, node: Node) -> impl Iterator<Item = Label> {
        self.steps(node).filter_map(|step| if let Step::Task(label) = step { Some(label) } else { None })
    }

    pub fn functions(&self, node: Node) -> Vec<FunctionKey> {
        let function = |step| if let Step::Function(function) = step { Some(function) } else { None };
        self.steps(node).filter_map(function).collect()
    }

    pub fn is_blocked(&self, node: Node) -> bool {
        self.steps(node).next() == Some(Step::Blocked)
    }

    /// Whether the stack is blocked until another thread acts, going by the system's functions in it.
    pub fn awaits_thread(&self, node: Node, names: &Names) -> bool {
        const SIGNS: [&str; 9] = [
            "futex",
            "pthread_",
            "sem_",
            "cnd_",
            "mtx_",
            "thrd_join",
            "lll_lock",
            "condition_variable",
            "::join",
        ];
        let is_sign = |function: &FunctionKey| {
            let name = &names.function(*function).name;
            // Rust and C++ wait on futexes through `syscall`.
            name == "syscall" || SIGNS.iter().any(|sign| name.contains(sign))
        };
        self.is_blocked(node)
            && names.blame(&self.functions(node)).is_some_and(|(_, system)| system.iter().any(is_sign))
    }
}
