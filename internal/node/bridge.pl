# The same as bridge.sh, without a process for each try. It needs only what perl-base has.
my ($idle, $config, @paths) = @ARGV;
my ($socket, $path, $file, $last, $data, $reported_config);
$| = 1;
alarm $idle;

# Loading the modules takes longer than all the rest, so the usual Linux values are spelled out.
my ($stream, $nonblocking, $address) = (1, 04000, sub { pack "Sa108", 1, shift });
if ($^O ne "linux" || "@INC" !~ /x86_64|aarch64/) {
	eval { require Socket; require Fcntl } or exit 99;
	($stream, $nonblocking, $address) = (Socket::SOCK_STREAM(), Fcntl::O_NONBLOCK(), \&Socket::pack_sockaddr_un);
}
my ($AF_UNIX, $F_SETFL) = (1, 4);

sub head_of {
	my ($handle, $content);
	return -f $_[0] && open($handle, "<", $_[0]) && read($handle, $content, $_[1] || 16384) ? $content : "";
}

sub denied {
	my ($path, $prefix) = (shift, "");
	while (!stat($path) && $path =~ s{/[^/]*$}{}) { $prefix = "the directory $path has " }
	my (undef, undef, $mode, undef, $uid, $gid) = stat($path);
	my %groups = map { scalar(getgrgid($_)) || $_, 1 } split " ", $);
	return sprintf "denied %sowner %s:%s, mode %04o; the caller is %s, in groups %s", $prefix,
		scalar(getpwuid($uid)) || $uid, scalar(getgrgid($gid)) || $gid, $mode & 07777,
		scalar(getpwuid($>)) || $>, join ", ", sort keys %groups;
}

sub docker_context {
	my ($name) = head_of("$ENV{HOME}/.docker/config.json", 1 << 20) =~ /"currentContext" *: *"([^"\n]+)"/ or return "";
	my $dir = "$ENV{HOME}/.docker/contexts/meta";
	opendir(my $contexts, $dir);
	my ($meta) = grep { /"Name" *: *"\Q$name\E"/ } map { head_of("$dir/$_/meta.json") } readdir $contexts;
	return join " ", "", $name, $meta =~ /"Host" *: *"(unix:[^"\n]*|[a-z0-9]+)/;
}

sub config_state { (-f $config && !-r _ ? "denied" : unpack "H*", head_of($config)) . docker_context() }

sub file_id { join " ", (stat $path)[1, 9] }

sub state_of {
	$path = shift;
	return $! == 13 ? denied($path) : "missing" unless stat $path;
	return -d _ ? "directory" : "file" unless -S _;
	$file = file_id();
	socket($socket, $AF_UNIX, $stream, 0) or die "socket: $!";
	fcntl($socket, $F_SETFL, $nonblocking);
	return $! == 13 ? denied($path) : $! == 11 ? "busy" : "refused" unless connect($socket, $address->($path));
	# The listener's credentials tell apart two sockets with one inode that were made within a second.
	my $listener = $^O eq "linux" && unpack "H*", getsockopt($socket, 1, 17);
	return "open $file $listener " . ($path =~ m{^(.*/docker)\.sock$} && 0 + head_of("$1.pid"));
}

sub readable {
	my ($timeout, @handles) = @_;
	my $set = "";
	vec($set, fileno($_), 1) = 1 for @handles;
	return select($set, undef, undef, $timeout) > 0 ? grep { vec($set, fileno($_), 1) } @handles : ();
}

for (my $try = 0; ; $try++) {
	my $report = q(@runtimewait);
	for (@paths) {
		$report .= "\t" . state_of($_);
		last if $report =~ /\topen /;
	}
	if ($report ne $last || $try % 100 == 0) {
		$reported_config = config_state();
		print $config && "\@runtimewait\tconfig $reported_config\n", "$report\n";
	}
	last if $report =~ /\topen /;
	$last = $report;
	next unless readable(0.005, *STDIN);
	sysread(STDIN, $data, 64) or exit;
	alarm $idle;
}

fcntl($socket, $F_SETFL, 0);
for (my $line = ""; $line !~ /\d\n/; $line .= $data) { sysread(STDIN, $data, 1) or exit }
while (1) {
	my @ready = readable(0.5, *STDIN, $socket);
	# The open connection keeps the inode's number from being used again, and a touch is no restart.
	exit if (stat $path)[1] != (split " ", $file)[0];
	# The config may name another socket now, and only a new run can report it.
	exit if $config && config_state() ne $reported_config;
	for my $from (@ready) {
		sysread($from, $data, 65536) or exit;
		my $to = fileno($from) ? *STDOUT : $socket;
		alarm $idle unless fileno($from);
		substr($data, 0, syswrite($to, $data) || exit, "") while length $data;
	}
}
