package fault

// SettingForbidden is for a file that a setting names, and that nothing else can stand in for.
var SettingForbidden = newKind(ReasonPermissionDenied, "run as the user who owns that file, or name the endpoint")
