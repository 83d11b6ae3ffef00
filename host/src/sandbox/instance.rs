//! One instance of the component, and the two functions of it that the host calls.

use super::{Doorbell, Grants, Interrupter, Sandbox, state::State};
use crate::network::Egress;
use azconn_wit::{Answer, Call, Cause, Config, Error, Event, Kind, Result, VERSION};
use wasmtime::{
    Store,
    component::{self, ComponentNamedList, InstancePre, Lift, Lower, ResourceAny, TypedFunc},
};

/// What one `turn` gives: answers under their calls' numbers, and events.
pub type Turn = (Vec<(u32, Result<Answer>)>, Vec<Event>);
type TurnFunction = TypedFunc<(ResourceAny, Vec<(u32, Call)>), (Turn,)>;

/// All that it takes to start an instance.
pub struct Blueprint {
    pub(super) linked: InstancePre<State>,
    pub(super) egress: Egress,
    pub(super) grants: Grants,
    pub(super) sandbox: Sandbox,
    pub(super) config: Config,
}

/// A connected guest. Dropping it frees its memory, files and sockets.
pub struct Instance {
    store: Store<State>,
    connection: ResourceAny,
    turn: TurnFunction,
    interrupter: Interrupter,
}

impl Instance {
    pub async fn connect(blueprint: Blueprint, doorbell: Doorbell, interrupter: Interrupter) -> Result<Self> {
        let Blueprint { linked, egress, grants, sandbox, config } = blueprint;
        let mut store = Store::new(linked.engine(), State::new(egress, grants, &sandbox, doorbell)?);
        store.limiter(|state| &mut state.limits);
        // One turn may carry many answers, and so as much as the guest can hold.
        store.set_hostcall_fuel(sandbox.memory_limit.max(store.hostcall_fuel()));
        interrupter.watch(&mut store, sandbox.spin_limit);

        let start = async {
            let instance = linked.instantiate_async(&mut store).await?;
            let turn = export(&mut store, instance, "concurrent", "turn")?;
            let connect = export(&mut store, instance, "connector", "connect")?;
            let (connection,): (Result<ResourceAny>,) = connect.call_async(&mut store, (config,)).await?;
            Ok((connection, turn))
        };
        let (connection, turn) = interrupter.guard(start).await.map_err(|error| stopped(&error))?;
        Ok(Self { store, connection: connection?, turn, interrupter })
    }

    /// Starts the calls, and runs the guest until it has something to say or the doorbell rings.
    ///
    /// After an error, or if the future is dropped, the instance cannot be used again.
    pub async fn turn(&mut self, calls: Vec<(u32, Call)>) -> Result<Turn> {
        let call = self.turn.call_async(&mut self.store, (self.connection, calls));
        let ((answers, events),) = self.interrupter.guard(call).await.map_err(|error| stopped(&error))?;
        if !answers.is_empty() {
            self.interrupter.note_progress();
        }
        Ok((answers, events))
    }
}

/// Finds a function, and checks its type against the component's.
fn export<P, R>(
    store: &mut Store<State>,
    instance: component::Instance,
    interface: &str,
    name: &str,
) -> wasmtime::Result<TypedFunc<P, R>>
where
    P: ComponentNamedList + Lower,
    R: ComponentNamedList + Lift,
{
    let interface = format!("azconn:storage/{interface}@{VERSION}");
    let index = instance
        .get_export_index(&mut *store, None, &interface)
        .and_then(|interface| instance.get_export_index(&mut *store, Some(&interface), name))
        .ok_or_else(|| wasmtime::format_err!("it does not export {name} of {interface}"))?;
    instance.get_typed_func(store, index)
}

fn stopped(error: &wasmtime::Error) -> Error {
    let message = format!("the sandbox stopped the component ({}); connect again", error.root_cause());
    Error::new(Kind::Open, Cause::DeniedByHost, message)
}
