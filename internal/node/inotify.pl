# Usage: inotify.pl COUNT
# Opens up to COUNT inotify instances, closes them, and prints how many it got. It fails if it cannot tell.
my $wanted = shift;

# The number of inotify_init1 depends on the machine that this perl was built for, which its ELF header names.
my %inotify_init1 = (3 => 332, 21 => 318, 22 => 324, 40 => 360, 62 => 294, 183 => 26, 243 => 26, 258 => 26);
open(my $program, "<", "/proc/self/exe") or exit 1;
read($program, my $header, 20);
my $call = $inotify_init1{unpack("x18 S", $header)} or exit 1;

sub sample {
	my @instances; # closed on return
	while (@instances < $wanted) {
		my $fd = syscall($call, 0);
		if ($fd < 0) {
			# EMFILE also means that this process has no descriptors left.
			exit 1 unless $! == 24 && open(my $file, "<", "/");
			last;
		}
		open(my $instance, "<&=", $fd) or exit 1;
		push @instances, $instance;
	}
	return scalar @instances;
}

# The test of another node on the same host can hold instances for a moment.
my $most = sample();
for (1, 2) {
	last if $most == $wanted;
	select(undef, undef, undef, 0.025 + rand 0.05);
	my $opened = sample();
	$most = $opened if $opened > $most;
}
print $most;
