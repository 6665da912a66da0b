# The same as bridge.sh, without a process for each try. It needs only what perl-base has.
use Socket;
use Fcntl;
my ($idle, @paths) = @ARGV;
my ($socket, $last);
$| = 1;
alarm $idle;

sub denied {
	my ($path, $prefix) = (shift, "");
	while (!stat($path) && $path =~ s{/[^/]*$}{}) { $prefix = "the folder $path has " }
	my (undef, undef, $mode, undef, $uid, $gid) = stat($path);
	my %groups = map { scalar(getgrgid($_)) || $_, 1 } split " ", $);
	return sprintf "denied %sowner %s:%s, mode %04o; the caller is %s, in groups %s", $prefix,
		scalar(getpwuid($uid)) || $uid, scalar(getgrgid($gid)) || $gid, $mode & 07777,
		scalar(getpwuid($>)) || $>, join ", ", sort keys %groups;
}

sub state_of {
	my $path = shift;
	return $! == 13 ? denied($path) : "missing" unless stat $path;
	return -d _ ? "folder" : "file" unless -S _;
	socket($socket, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!";
	fcntl($socket, F_SETFL, O_NONBLOCK);
	return "open" if connect($socket, pack_sockaddr_un($path));
	return $! == 13 ? denied($path) : $! == 11 ? "busy" : "refused";
}

sub readable {
	my ($timeout, @handles) = @_;
	my $set = "";
	vec($set, fileno($_), 1) = 1 for @handles;
	return select($set, undef, undef, $timeout) > 0 ? grep { vec($set, fileno($_), 1) } @handles : ();
}

while (1) {
	my $report = q(@runtimewait);
	for my $path (@paths) {
		$report .= "\t" . state_of($path);
		last if $report =~ /\topen$/;
	}
	print "$report\n" if $report ne $last;
	last if $report =~ /\topen$/;
	$last = $report;
	exit if readable(0.01, *STDIN);
}

fcntl($socket, F_SETFL, 0);
my $data;
do { sysread(STDIN, $data, 1) or exit } until $data eq "\n";
while (1) {
	for my $from (readable(undef, *STDIN, $socket)) {
		sysread($from, $data, 65536) or exit;
		my $to = fileno($from) ? *STDOUT : $socket;
		alarm $idle unless fileno($from);
		substr($data, 0, syswrite($to, $data) || exit, "") while length $data;
	}
}
