package receipt

// A HintCode names a cause that is more exact than a check's reason. Package report has the remedy for each.
type HintCode string

// The causes.
const (
	HintOfflineCache  HintCode = "offline_cache"
	HintNoOverlay     HintCode = "no_overlay"
	HintReadOnlyHost  HintCode = "read_only_host"
	HintNoInternet    HintCode = "no_internet"
	HintForeignGroup  HintCode = "foreign_group"
	HintNoSpace       HintCode = "no_space"
	HintCrossDevice   HintCode = "cross_device"
	HintHostServer    HintCode = "host_server"
	HintNeedsLoopback HintCode = "needs_loopback"
	HintNeedsLab      HintCode = "needs_lab"
	HintNoNesting     HintCode = "no_nesting"
	Hint32Bit         HintCode = "32_bit"
	HintRunBit        HintCode = "run_bit"
	HintNeedsScratch  HintCode = "needs_scratch"
	HintPortTaken     HintCode = "port_taken"
	HintNoQueues      HintCode = "no_message_queues"
	HintInterrupted   HintCode = "interrupted_call"
	HintNeedsReadOnly HintCode = "needs_files_read_only"
)
