//! A chat command of your own.

use larkrein_runtime::Runtime;
use tokio::sync::mpsc;

/// Adds `/deploy`, which hands the service that was named to the rest of the program.
pub fn with_deploy(bridge: Runtime, deployments: mpsc::Sender<String>) -> Runtime {
    bridge.with_command("deploy", "deploy a service", move |invocation| {
        let (service, deployments) = (invocation.argument.to_string(), deployments.clone());
        async move {
            if service.is_empty() {
                return "Write /deploy with the name of a service.".to_owned();
            }
            match deployments.try_send(service.clone()) {
                Ok(()) => format!("Deploying {service}."),
                Err(_) => "Too many deployments are waiting.".to_owned(),
            }
        }
    })
}
