//! Creating an app. Denial, expiry and Lark are tested through `larkrein setup`.

use larkrein_sim::feishu::{APP_ID, Feishu, Scan, USER};
use larkrein_transport_feishu::{Accounts, Brand, Registration, RegistrationError, SCOPES};
use secrecy::ExposeSecret;

#[tokio::test]
async fn a_registration_asks_for_what_is_needed_slows_down_and_outlasts_an_outage() {
    let feishu = Feishu::start();
    let accounts = Accounts { feishu: feishu.base_url().into(), lark: feishu.lark_accounts_url() };
    let registration = Registration::begin(&accounts).await.unwrap();
    let link = registration.link().to_owned();
    // The longest link whose QR code, with its margin, fits a terminal of 80 columns.
    assert!(link.len() <= 458, "{}", link.len());
    feishu.go_offline();
    let refused = Registration::begin(&accounts).await;
    assert!(matches!(refused, Err(RegistrationError::Unreachable(_))), "{refused:?}");

    feishu.slow_down_registration();
    let person = async {
        // Long enough for the first poll to have failed, on all but a very slow machine.
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        feishu.come_online();
        feishu.wait_polls(1).await;
        feishu.scan(&link, Scan::Confirm)
    };
    let (made, wanted) = tokio::join!(registration.confirmed(), person);
    let made = made.unwrap();
    assert_eq!((made.brand, &*made.app_id, made.owner), (Brand::Feishu, APP_ID, Some(USER.into())));
    assert_eq!(made.app_secret.expose_secret(), feishu.app_secret());
    assert_eq!(wanted.scopes, SCOPES.iter().map(|scope| scope.name.to_owned()).collect());
    assert!(!wanted.preset && wanted.events.contains("im.message.receive_v1"), "{wanted:?}");
    assert!(wanted.callbacks.contains("card.action.trigger"), "{wanted:?}");
    assert_eq!(feishu.violations(), [""; 0]);
}
