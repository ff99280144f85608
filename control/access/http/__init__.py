"""How a refusal or an error is answered and logged."""
